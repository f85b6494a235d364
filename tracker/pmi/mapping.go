package pmi

import (
	"fmt"
	"strings"
)

// processMapping says which ranks share a host, as blocks of
// (first host, number of hosts, ranks on each).
func processMapping(addresses []string) string {
	type block struct{ first, hosts, ranks int }
	var blocks []block
	hostOf := map[string]int{}
	for len(addresses) > 0 {
		ranks := 1
		for ranks < len(addresses) && addresses[ranks] == addresses[0] {
			ranks++
		}
		host, seen := hostOf[addresses[0]]
		if !seen {
			host = len(hostOf)
			hostOf[addresses[0]] = host
		}
		addresses = addresses[ranks:]

		if last := len(blocks) - 1; last >= 0 && blocks[last].ranks == ranks && blocks[last].first+blocks[last].hosts == host {
			blocks[last].hosts++
		} else {
			blocks = append(blocks, block{host, 1, ranks})
		}
	}
	var mapping strings.Builder
	for _, b := range blocks {
		fmt.Fprintf(&mapping, ",(%d,%d,%d)", b.first, b.hosts, b.ranks)
	}
	return "(vector" + mapping.String() + ")"
}
