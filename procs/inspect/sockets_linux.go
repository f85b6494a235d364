package inspect

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Sockets are looked up through sock_diag(7). /proc/net/tcp says the same, and
// takes twenty times as long.

const (
	tcpEstablished = 1
	tcpConnecting  = 2
	tcpListen      = 10
)

// diagInfo is INET_DIAG_INFO, the attribute that holds a struct tcp_info.
const diagInfo = 2

// socketID is struct inet_diag_sockid.
type socketID struct {
	LocalPort, RemotePort [2]byte
	Local, Remote         [16]byte
	Interface             uint32
	Cookie                [2]uint32
}

// diagRequest is struct inet_diag_req_v2 behind its netlink header.
type diagRequest struct {
	Header                          unix.NlMsghdr
	Family, Protocol, Extensions, _ uint8
	States                          uint32
	ID                              socketID
}

// tcpSocket is what the kernel answers about one socket.
type tcpSocket struct {
	Socket
	state          uint8
	local, remote  netip.AddrPort
	sent, received int64
}

// parseSocket reads a struct inet_diag_msg and its attributes.
func parseSocket(message []byte) (tcpSocket, bool) {
	const size = 72
	if len(message) < size {
		return tcpSocket{}, false
	}
	end := func(port, address []byte) netip.AddrPort {
		ip := netip.AddrFrom16([16]byte(address)).Unmap()
		if message[0] == unix.AF_INET {
			ip = netip.AddrFrom4([4]byte(address))
		}
		return netip.AddrPortFrom(ip, binary.BigEndian.Uint16(port))
	}
	socket := tcpSocket{
		Socket: Socket{UID: int(binary.NativeEndian.Uint32(message[64:])), Inode: binary.NativeEndian.Uint32(message[68:])},
		state:  message[1],
		local:  end(message[4:], message[8:]),
		remote: end(message[6:], message[24:]),
	}
	for rest := message[size:]; len(rest) >= unix.SizeofRtAttr; {
		length, kind := int(binary.NativeEndian.Uint16(rest)), binary.NativeEndian.Uint16(rest[2:])
		if length < unix.SizeofRtAttr || length > len(rest) {
			break
		}
		const acked, received = unsafe.Offsetof(unix.TCPInfo{}.Bytes_acked), unsafe.Offsetof(unix.TCPInfo{}.Bytes_received)
		if info := rest[unix.SizeofRtAttr:length]; kind == diagInfo && len(info) >= int(received)+8 {
			socket.sent = int64(binary.NativeEndian.Uint64(info[acked:]))
			socket.received = int64(binary.NativeEndian.Uint64(info[received:]))
		}
		rest = rest[min(len(rest), (length+3)&^3):]
	}
	return socket, true
}

// ask sends one request and returns the sockets in its answer.
func (r diagRequest) ask() ([]tcpSocket, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	r.Protocol = unix.IPPROTO_TCP
	r.Header.Len, r.Header.Type = uint32(binary.Size(r)), unix.SOCK_DIAG_BY_FAMILY
	r.Header.Flags |= unix.NLM_F_REQUEST
	buffer := make([]byte, 32<<10) // the most that netlink puts in one datagram
	n, err := binary.Encode(buffer, binary.NativeEndian, r)
	if err != nil {
		return nil, err
	}
	if _, err := unix.Write(fd, buffer[:n]); err != nil {
		return nil, err
	}
	var sockets []tcpSocket
	for {
		// The kernel queues each part before the call that asks for it returns.
		n, _, err := unix.Recvfrom(fd, buffer, unix.MSG_DONTWAIT)
		if err != nil {
			return nil, err
		}
		messages, err := syscall.ParseNetlinkMessage(buffer[:n])
		if err != nil {
			return nil, err
		}
		for _, m := range messages {
			if m.Header.Type == unix.NLMSG_DONE || m.Header.Type == unix.NLMSG_ERROR {
				return sockets, netlinkError(m.Data)
			}
			if socket, ok := parseSocket(m.Data); ok {
				sockets = append(sockets, socket)
			}
			if m.Header.Flags&unix.NLM_F_MULTI == 0 {
				return sockets, nil
			}
		}
	}
}

func netlinkError(data []byte) error {
	if len(data) < 4 || binary.NativeEndian.Uint32(data) == 0 {
		return nil
	}
	return syscall.Errno(-int32(binary.NativeEndian.Uint32(data)))
}

// dumpSockets returns the host's TCP sockets that are in these states.
func dumpSockets(states ...uint8) ([]tcpSocket, error) {
	request := diagRequest{Header: unix.NlMsghdr{Flags: unix.NLM_F_DUMP}, Family: unix.AF_INET, Extensions: 1 << (diagInfo - 1)}
	for _, state := range states {
		request.States |= 1 << state
	}
	four, err := request.ask()
	if err != nil {
		return nil, err
	}
	request.Family = unix.AF_INET6
	six, _ := request.ask() // a host may have no IPv6
	return append(four, six...), nil
}

// FindSocket returns the established socket of this host that has these two
// ends. The error is os.ErrNotExist if there is none, and errors.ErrUnsupported
// if the kernel cannot tell.
func FindSocket(local, remote netip.AddrPort) (Socket, error) {
	// Asked about IPv4, the kernel also finds IPv6 sockets with mapped addresses.
	request := diagRequest{Family: unix.AF_INET6}
	if local.Addr().Unmap().Is4() {
		request.Family = unix.AF_INET
	}
	id := &request.ID
	id.Cookie = [2]uint32{^uint32(0), ^uint32(0)} // INET_DIAG_NOCOOKIE
	binary.BigEndian.PutUint16(id.LocalPort[:], local.Port())
	binary.BigEndian.PutUint16(id.RemotePort[:], remote.Port())
	copy(id.Local[:], local.Addr().Unmap().AsSlice())
	copy(id.Remote[:], remote.Addr().Unmap().AsSlice())

	found, err := request.ask()
	if errors.Is(err, unix.ENOENT) { // also the answer of a kernel without tcp_diag
		_, err = dumpSockets(tcpListen)
	}
	if err != nil {
		return Socket{}, fmt.Errorf("sock_diag: %w: %w", err, errors.ErrUnsupported)
	}
	// A closed socket has no inode, and claims to be root's.
	if len(found) == 0 || found[0].state != tcpEstablished || found[0].Inode == 0 {
		return Socket{}, fmt.Errorf("no open socket from %s to %s: %w", local, remote, os.ErrNotExist)
	}
	return found[0].Socket, nil
}

func socketInode(target string) (uint32, bool) {
	inode, ok := strings.CutPrefix(target, "socket:[")
	return uint32(decimal(strings.TrimSuffix(inode, "]"))), ok
}

// Holds reports whether a process has the socket open.
func Holds(pid int, s Socket) bool {
	// A socket that has just connected tends to have a high descriptor.
	for _, fd := range slices.Backward(numbered(procPath(pid, "fd"))) {
		if inode, ok := socketInode(descriptorTarget(pid, fd)); ok && inode == s.Inode {
			return true
		}
	}
	return false
}

// PortOwner returns a process that listens on a TCP port, if this user may see it.
func PortOwner(port int) (pid int, ok bool) {
	listeners, _ := dumpSockets(tcpListen)
	for _, listener := range listeners {
		if int(listener.local.Port()) != port {
			continue
		}
		for _, pid := range numbered("/proc") {
			if Holds(pid, listener.Socket) {
				return pid, true
			}
		}
	}
	return 0, false
}
