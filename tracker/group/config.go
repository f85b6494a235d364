package group

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
)

// Config says how to join a group.
type Config struct {
	// Tracker is the tracker's host:port.
	Tracker string
	// TaskID names this member to the tracker. ranktop's takes it for the rank.
	TaskID string
	// Workers is the number of workers. A member beyond them is the master.
	// Zero means that all members are workers.
	Workers int
	// Secret is shared by the members, who prove to each other that they know it.
	Secret string
	// Recover promises that a member which dies is started again at its rank.
	Recover bool
	// MinWorkers, unless zero, turns ramp-up on: work starts once the leader
	// and this many workers have joined. All members give the same number.
	MinWorkers int
}

// ConfigFromEnv reads the variables that ranktop gives a worker.
func ConfigFromEnv() (Config, error) {
	host, port := os.Getenv("DMLC_TRACKER_URI"), os.Getenv("DMLC_TRACKER_PORT")
	if host == "" || port == "" {
		return Config{}, errors.New("DMLC_TRACKER_URI and DMLC_TRACKER_PORT are not both set; start this program with `ranktop run`")
	}
	config := Config{
		Tracker: net.JoinHostPort(host, port),
		TaskID:  os.Getenv("DMLC_TASK_ID"),
		Secret:  os.Getenv("RANKTOP_RUN_SECRET"),
		Recover: os.Getenv("RANKTOP_RESTART") == "worker",
	}
	if text := os.Getenv("DMLC_NUM_WORKER"); text != "" {
		workers, err := strconv.Atoi(text)
		if err != nil || workers < 1 {
			return Config{}, fmt.Errorf("DMLC_NUM_WORKER is %q, not a number of workers", text)
		}
		config.Workers = workers
	}
	return config, nil
}

// workersOf returns how many of a group's members are workers.
func (c Config) workersOf(size int) int {
	if c.Workers == 0 {
		return size
	}
	return min(c.Workers, size)
}
