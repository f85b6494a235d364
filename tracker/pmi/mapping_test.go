package pmi

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestProcessMapping(t *testing.T) {
	for hosts, want := range map[string]string{
		"a":      "(vector,(0,1,1))",
		"aaa":    "(vector,(0,1,3))",
		"aabbcc": "(vector,(0,3,2))",
		"aaabc":  "(vector,(0,1,3),(1,2,1))",
		"abab":   "(vector,(0,2,1),(0,2,1))",
		"abba":   "(vector,(0,1,1),(1,1,2),(0,1,1))",
	} {
		assert.Equal(t, want, processMapping(strings.Split(hosts, "")), hosts)
	}
}
