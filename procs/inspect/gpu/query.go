// Package gpu lists a host's NVIDIA GPUs and shares them out among its workers.
package gpu

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Unknown stands for a figure that the driver withholds, as it does for a GPU split by MIG.
const Unknown = -1

const (
	// queryTimeout allows for a driver that must first wake eight GPUs.
	queryTimeout = 10 * time.Second
	maxOutput    = 1 << 20
	mebibyte     = 1 << 20
)

// Device is one physical GPU. Memory is in bytes; each figure may be Unknown.
type Device struct {
	Index       int      `json:"index"` // as nvidia-smi numbers it
	UUID        string   `json:"uuid"`
	Name        string   `json:"name"`
	MemoryUsed  int64    `json:"memory_used"`
	MemoryTotal int64    `json:"memory_total"`
	Utilization int      `json:"utilization"` // percent
	Processes   []Holder `json:"processes,omitempty"`
}

// Holder is a process that computes on a device.
type Holder struct {
	PID int `json:"pid"`
	// User is a name from /etc/passwd, else "uid N". It is empty if the process cannot be seen.
	User   string `json:"user,omitempty"`
	Memory int64  `json:"memory"`
}

// Held tells whether someone uses the device. Processes in other containers
// are not listed, but they take more memory than a desktop does.
func (d Device) Held() bool {
	return len(d.Processes) > 0 || d.MemoryUsed > 1024*mebibyte
}

// Query lists the host's GPUs, whatever CUDA_VISIBLE_DEVICES says. A host
// without nvidia-smi, its driver or a GPU has none, which is no error.
func Query(ctx context.Context) ([]Device, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	// The name is last because it alone could hold a comma.
	rows, err := nvidiaSMI(ctx, "--query-gpu=index,uuid,memory.used,memory.total,utilization.gpu,name")
	if err != nil || rows == "" {
		return nil, err
	}
	devices := parseDevices(rows)
	if len(devices) == 0 {
		return nil, fmt.Errorf("nvidia-smi printed %.200q in place of a list of GPUs", rows)
	}
	if rows, err = nvidiaSMI(ctx, "--query-compute-apps=gpu_uuid,pid,used_memory"); err != nil {
		return nil, err
	}
	addHolders(devices, rows, owner)
	return devices, nil
}

// running admits one nvidia-smi at a time. One that is stuck in the driver
// cannot be killed, and must not be joined by another at every sample.
var running = make(chan struct{}, 1)

func nvidiaSMI(ctx context.Context, query string) (string, error) {
	var output boundedBuffer
	command := exec.CommandContext(ctx, "nvidia-smi", query, "--format=csv,noheader,nounits")
	command.Stdout, command.Stderr, command.WaitDelay = &output, &output, time.Second
	done := make(chan error, 1)
	select {
	case running <- struct{}{}:
		go func() {
			done <- command.Run()
			<-running
		}()
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		if ctx.Err() == nil {
			return interpret(string(bytes.TrimSpace(output)), err)
		}
	case <-ctx.Done():
	}
	return "", fmt.Errorf("nvidia-smi does not answer; the driver may be stuck, see dmesg: %w", ctx.Err())
}

func interpret(output string, err error) (string, error) {
	const nothingFound, noDriver, noLibrary, corruptInfoROM = 6, 9, 12, 14
	var code int
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	}
	switch {
	case err == nil, code == corruptInfoROM: // only a warning
		return output, nil
	case errors.Is(err, exec.ErrNotFound), code == nothingFound, code == noDriver, code == noLibrary:
		return "", nil
	}
	return "", fmt.Errorf("nvidia-smi failed, saying %.200q: %w", output, err)
}

type boundedBuffer []byte

func (b *boundedBuffer) Write(data []byte) (int, error) {
	if len(*b)+len(data) > maxOutput {
		return 0, errors.New("more than 1 MiB of output")
	}
	*b = append(*b, data...)
	return len(data), nil
}

// parseDevices skips the warnings that nvidia-smi prints among its rows.
func parseDevices(rows string) []Device {
	var devices []Device
	for row := range strings.Lines(rows) {
		if fields := splitRow(row, 6); fields != nil && figure(fields[0], 1) != Unknown {
			devices = append(devices, Device{
				Index: int(figure(fields[0], 1)), UUID: fields[1], Name: fields[5],
				MemoryUsed: figure(fields[2], mebibyte), MemoryTotal: figure(fields[3], mebibyte),
				Utilization: int(figure(fields[4], 1)),
			})
		}
	}
	return devices
}

func addHolders(devices []Device, rows string, owner func(pid int) string) {
	for row := range strings.Lines(rows) {
		fields := splitRow(row, 3)
		if fields == nil {
			continue
		}
		i := slices.IndexFunc(devices, func(d Device) bool { return d.UUID == fields[0] })
		if pid := int(figure(fields[1], 1)); i >= 0 && pid > 0 {
			holder := Holder{PID: pid, User: owner(pid), Memory: figure(fields[2], mebibyte)}
			devices[i].Processes = append(devices[i].Processes, holder)
		}
	}
}

// splitRow returns a row's fields, or nil if it has too few.
func splitRow(row string, count int) []string {
	fields := strings.SplitN(row, ",", count)
	if len(fields) < count {
		return nil
	}
	for i := range fields {
		fields[i] = strings.TrimSpace(fields[i])
	}
	return fields
}

// figure reads a number, in whose place can stand "[N/A]" or another excuse.
func figure(field string, unit int64) int64 {
	n, err := strconv.ParseUint(field, 10, 31)
	if err != nil {
		return Unknown
	}
	return int64(n) * unit
}

func owner(pid int) string {
	info, err := os.Stat("/proc/" + strconv.Itoa(pid))
	if err != nil {
		return ""
	}
	uid := fmt.Sprint(info.Sys().(*syscall.Stat_t).Uid)
	if account, err := user.LookupId(uid); err == nil {
		return account.Username
	}
	return "uid " + uid
}
