// Package ports reserves TCP ports for workers.
//
// A port cannot stay bound until its worker wants it, since some frameworks
// bind without SO_REUSEADDR. So ports come from below the range that the kernel
// gives to outgoing connections, in blocks whose first port stays bound to keep
// other runs out of the block.
package ports

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"syscall"

	"ranktop/procs/inspect"
)

const (
	firstPort = 10240
	// endPort stays below Linux's ephemeral range, torchrun's 29400 and 29500, NCCL's 28028 and MongoDB.
	endPort   = 26880
	blockSize = 64
	blocks    = (endPort - firstPort) / blockSize
)

// Pool hands out ports, and none twice in a row. The zero value is ready.
type Pool struct {
	locks []int
	block int // the latest one held, from 1
	next  int
}

// Release frees all ports. Later ones come from other blocks, where no closed connection lingers.
func (p *Pool) Release() {
	for _, fd := range p.locks {
		syscall.Close(fd)
	}
	p.locks, p.next = nil, 0
}

// Take reserves n ports.
func (p *Pool) Take(n int) ([]int, error) {
	ports := make([]int, 0, n)
	for len(ports) < n {
		if p.next%blockSize == 0 {
			if err := p.lockBlock(); err != nil {
				return nil, err
			}
		}
		if fd, err := bind(p.next); err == nil {
			syscall.Close(fd)
			ports = append(ports, p.next)
		}
		p.next++
	}
	return ports, nil
}

func (p *Pool) lockBlock() error {
	if p.block == 0 {
		p.block = 1 + rand.IntN(blocks)
	}
	var err error
	for range blocks {
		p.block = p.block%blocks + 1
		port := firstPort + (p.block-1)*blockSize
		var fd int
		if fd, err = bind(port); err == nil {
			p.locks, p.next = append(p.locks, fd), port+1
			return nil
		}
	}
	return fmt.Errorf("no port from %d to %d is left to reserve (%w); run fewer workers on this host", firstPort, endPort-1, err)
}

// CheckListen returns the error that a server would get from listening on the port.
func CheckListen(port int) error {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{Port: port})
	if err != nil {
		return err
	}
	return listener.Close()
}

func bind(port int) (int, error) {
	syscall.ForkLock.RLock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return 0, err
	}
	if err := syscall.Bind(fd, &syscall.SockaddrInet4{Port: port}); err != nil {
		syscall.Close(fd)
		return 0, err
	}
	return fd, nil
}

// FirstOf returns the first port from first to last that try accepts.
func FirstOf(first, last int, try func(port int) error) (int, error) {
	var err error
	for port := first; port <= last; port++ {
		if err = try(port); err == nil {
			return port, nil
		}
	}
	if first < last {
		return 0, fmt.Errorf("no port from %d to %d is free (%w); give --tracker-port another range, or leave it out", first, last, err)
	}
	if !errors.Is(err, syscall.EADDRINUSE) {
		return 0, fmt.Errorf("cannot listen on port %d: %w", first, err)
	}
	owner := ""
	if pid, visible := inspect.PortOwner(first); visible {
		owner = fmt.Sprintf(" by %s (pid %d)", inspect.Command(pid), pid)
	}
	return 0, fmt.Errorf("port %d is in use%s; give another --tracker-port, or leave it out", first, owner)
}
