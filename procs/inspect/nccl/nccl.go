// Package nccl asks a running job's NCCL, from 2.24, how many collectives each
// rank has launched. The answer comes from NCCL's RAS thread, and covers all hosts.
package nccl

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

// Others is the Rank of an entry that stands for ranks that NCCL does not name.
const Others = -1

const (
	// request lets the server wait 2 s for a silent rank. One that has no JSON
	// refuses the second line and goes on.
	request   = "timeout 2\nset format json\nverbose status\n"
	timeout   = 10 * time.Second
	maxReport = 64 << 20
	maxRanks  = 100_000 // summed over communicators
)

var errTooLarge = fmt.Errorf("the report is over %d MiB or %d ranks", maxReport>>20, maxRanks)

// Rank is one member of one communicator.
type Rank struct {
	// Rank counts within the communicator, so it is the job's rank only in one that spans the job.
	Rank int `json:"rank"`
	// Host is an IP address. It is empty, and PID is 0, where NCCL does not say.
	Host string `json:"host,omitempty"`
	PID  int    `json:"pid,omitempty"`
	// Communicator is an opaque name. Counts compare only within one.
	Communicator string `json:"communicator"`
	// Collectives is how many the rank has launched, finished or not. Sends and receives do not count.
	Collectives int64 `json:"collectives"`
	// Missing marks a rank with no count: it does not answer, or has not joined, or has left.
	Missing bool `json:"missing,omitempty"`
}

// Counts asks the RAS port at address, which is the job's NCCL_RAS_ADDR. It takes at most 10 s.
//
// From 2.28.7, NCCL gives every rank. Before that it reports only disagreement:
// a communicator whose ranks agree is absent, Collectives sums only the kinds
// that differ, and each group of half the ranks or more is one entry, of Rank Others.
func Counts(ctx context.Context, address string) ([]Rank, error) {
	answer, err := ask(ctx, address)
	var ranks []Rank
	if err == nil {
		ranks, err = parse(answer)
	}
	if err != nil {
		return nil, fmt.Errorf("NCCL status from %s: %w", address, err)
	}
	return ranks, nil
}

func ask(ctx context.Context, address string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	// The sending side stays open, or the server would drop the request.
	if _, err = io.WriteString(conn, request); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	answer, err := io.ReadAll(io.LimitReader(conn, maxReport+1))
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	if len(answer) > maxReport {
		return nil, errTooLarge
	}
	return answer, nil
}

func parse(answer []byte) ([]Rank, error) {
	rest, ok := bytes.CutPrefix(answer, []byte("OK\n"))
	if !ok {
		return nil, fmt.Errorf("the answer %.60q is not NCCL's", answer)
	}
	format, report, _ := bytes.Cut(rest, []byte("\n"))
	if string(format) == "OK" {
		return parseJSON(report)
	}
	if !bytes.Contains(report, []byte("\nWarnings\n")) { // the last section
		return nil, errors.New("the report is cut short")
	}
	return parseText(string(report))
}
