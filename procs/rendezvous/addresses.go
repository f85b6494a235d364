package rendezvous

import (
	"cmp"
	"net"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
)

type assigned struct {
	address netip.Addr
	device  string
}

// listing spares a launch or restart all but one of the kernel's listings.
var listing struct {
	sync.Mutex
	addresses []assigned
	at        time.Time
}

func assignedAddresses() []assigned {
	const fresh = 5 * time.Second
	listing.Lock()
	defer listing.Unlock()
	if time.Since(listing.at) > fresh {
		listing.addresses, listing.at = listAddresses(), time.Now()
	}
	return listing.addresses
}

func listAddresses() []assigned {
	var all []assigned
	devices, _ := net.Interfaces()
	for _, device := range devices {
		if device.Flags&net.FlagUp == 0 {
			continue
		}
		addresses, _ := device.Addrs()
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil {
				all = append(all, assigned{prefix.Addr().Unmap(), device.Name})
			}
		}
	}
	return all
}

func localAddresses() []netip.Addr {
	var addresses []netip.Addr
	for _, a := range assignedAddresses() {
		addresses = append(addresses, a.address)
	}
	return addresses
}

// Candidates lists the addresses under which other hosts might reach this one:
// that of the login first, then IPv4, then IPv6, and loopback last, for hosts
// that are one machine. Only dialling them tells; names are never looked up.
func Candidates() []string {
	var login netip.Addr
	if fields := strings.Fields(os.Getenv("SSH_CONNECTION")); len(fields) == 4 {
		login, _ = netip.ParseAddr(fields[2])
	}
	preference := func(a netip.Addr) int {
		switch {
		case a.IsLoopback():
			return 3
		case a == login.Unmap():
			return 0
		case a.Is4():
			return 1
		}
		return 2
	}
	addresses := slices.DeleteFunc(localAddresses(), func(a netip.Addr) bool { return a.Is6() && a.IsLinkLocalUnicast() })
	slices.SortStableFunc(addresses, func(a, b netip.Addr) int { return cmp.Compare(preference(a), preference(b)) })
	var candidates []string
	for _, address := range addresses {
		candidates = append(candidates, address.String())
	}
	return candidates
}

// Interface returns the name of the network interface that has the address, or "".
func Interface(address string) string {
	wanted, err := netip.ParseAddr(address)
	if err != nil {
		return ""
	}
	if wanted.IsLoopback() && runtime.GOOS == "linux" {
		return "lo" // which spares a one-host launch the listing
	}
	for _, a := range assignedAddresses() {
		if a.address == wanted {
			return a.device
		}
	}
	return ""
}
