package nccl

import (
	"bytes"
	"encoding/json"
	"fmt"
)

type jsonReport struct {
	Communicators []struct {
		Hash string `json:"hash"`
		// SecondaryHash tells apart communicators that were split from one.
		SecondaryHash string     `json:"secondary_hash"`
		Ranks         []jsonRank `json:"ranks"`
		MissingRanks  []jsonRank `json:"missing_ranks"`
	} `json:"communicators"`
}

type jsonRank struct {
	Rank   uint32            `json:"rank"`
	Host   string            `json:"host"`
	PID    int               `json:"pid"`
	Counts map[string]uint64 `json:"collective_counts"`
}

func parseJSON(data []byte) ([]Rank, error) {
	// Decoding allocates for each value, and NCCL writes about 17 for a rank.
	if bytes.Count(data, []byte(",")) > 20*maxRanks {
		return nil, errTooLarge
	}
	var report jsonReport
	if err := json.Unmarshal(data, &report); err != nil {
		return nil, fmt.Errorf("the report is not the expected JSON: %w", err)
	}
	var ranks []Rank
	for _, communicator := range report.Communicators {
		name := communicator.Hash + ":" + communicator.SecondaryHash
		for i, member := range append(communicator.Ranks, communicator.MissingRanks...) {
			if len(ranks) == maxRanks {
				return nil, errTooLarge
			}
			rank := Rank{Rank: int(member.Rank), Communicator: name, Missing: i >= len(communicator.Ranks)}
			if member.PID > 0 { // else the host is "unknown"
				rank.Host, rank.PID = member.Host, member.PID
			}
			for _, count := range member.Counts {
				rank.Collectives += int64(count)
			}
			ranks = append(ranks, rank)
		}
	}
	return ranks, nil
}
