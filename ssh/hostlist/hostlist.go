// Package hostlist reads the host lists of Open MPI, MPICH, DeepSpeed, Horovod,
// dmlc, PBS, pdsh and Slurm, and places ranks on their hosts.
package hostlist

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
)

// Limits on what a list may hold.
const (
	maxFileBytes = 16 << 20
	maxNames     = 1 << 18 // repeats included, as a PBS file has a line per core
	maxNameBytes = 255
	maxCount     = 1 << 16
)

// Host is one machine of a list.
type Host struct {
	Name string `json:"name"`
	// User and Port are empty when the ssh config decides.
	User string `json:"user,omitempty"`
	Port int    `json:"port,omitempty"`
	// SharesName is set when another host of the list differs only in user or port.
	SharesName bool `json:"shares_name,omitempty"`

	Slots int `json:"slots"`
	// MaxSlots caps oversubscription; 0 is no cap.
	MaxSlots int `json:"max_slots,omitempty"`
	// Counted is set when the list gave a count, if only by repeating the name.
	Counted bool `json:"counted,omitempty"`

	// GPUs are the only GPUs to use, from an include filter.
	GPUs         []int `json:"gpus,omitempty"`
	ExcludedGPUs []int `json:"excluded_gpus,omitempty"`

	// Address is what peers dial, in place of the address that ranktop would choose.
	Address string `json:"address,omitempty"`
	Python  string `json:"python,omitempty"`
	Workdir string `json:"workdir,omitempty"`
}

// Label names the host uniquely within its list.
func (h Host) Label() string {
	if !h.SharesName {
		return h.Name
	}
	label := h.Name
	if h.Port != 0 {
		label = net.JoinHostPort(label, strconv.Itoa(h.Port))
	}
	if h.User != "" {
		label = h.User + "@" + label
	}
	return label
}

// Source says where hosts come from.
type Source struct {
	// List is the text of -H and File the path of a host file. With neither,
	// the hosts are those of the surrounding Slurm allocation.
	List, File string
	// Format is one of Formats, and settles what "host:N" means.
	Format string
	// Include and Exclude are filters in DeepSpeed's syntax, "a@b:0,2".
	Include, Exclude string
	// Getenv reads Slurm's variables; nil means os.Getenv.
	Getenv func(string) string
}

// List holds hosts in the order written.
type List struct {
	Hosts []Host
	// Notes tell the user how doubtful entries were read.
	Notes []string
	// Slurm is set when the hosts are those of a Slurm allocation.
	Slurm bool
}

// Read returns the hosts of a source, or every fault in it. The list is empty
// when no hosts are named and there is no allocation.
func Read(source Source) (List, error) {
	list, err := readUnfiltered(source)
	if err != nil {
		return List{}, err
	}
	markSharedNames(list.Hosts)
	return filter(list, source.Include, source.Exclude)
}

func readUnfiltered(source Source) (List, error) {
	meaning, err := meaningIn(source.Format)
	switch {
	case err != nil:
		return List{}, err
	case source.List != "" && source.File != "":
		return List{}, errors.New("both a host list and a host file are given; choose one")
	case source.List != "":
		return parse(source.List, "", meaning)
	case source.File != "":
		text, err := readFile(source.File)
		if err != nil {
			return List{}, fmt.Errorf("host file: %w", err)
		}
		return parse(text, source.File, meaning)
	case source.Getenv != nil:
		return readSlurm(source.Getenv)
	}
	return readSlurm(os.Getenv)
}

func readFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	switch {
	case err != nil:
		return "", err
	case len(data) > maxFileBytes:
		return "", fmt.Errorf("%s is larger than %d MiB; is it the right file?", path, maxFileBytes>>20)
	case bytes.IndexByte(data, 0) >= 0:
		return "", fmt.Errorf("%s is UTF-16 or not text; save it as UTF-8", path)
	}
	return string(data), nil
}

func markSharedNames(hosts []Host) {
	uses := make(map[string]int, len(hosts))
	for _, h := range hosts {
		uses[strings.ToLower(h.Name)]++
	}
	for i, h := range hosts {
		hosts[i].SharesName = uses[strings.ToLower(h.Name)] > 1
	}
}

// number reads plain decimal digits, with no sign.
func number(text string) (int, bool) {
	n, err := strconv.ParseUint(text, 10, 31)
	return int(n), err == nil
}
