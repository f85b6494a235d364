package wire

// Checkup asks how fit a host is for a job. Its reply is CheckedUp.
type Checkup struct {
	// Workdir is "" where the host would make one for shipped files.
	Workdir           Exact
	Programs, Scripts Words
}

// CheckedUp answers Checkup.
type CheckedUp struct {
	Folder Exact
	// FolderProblem says why workers could not start there.
	FolderProblem string
	Writable      bool
	// DiskFree and SharedMemoryFree are bytes, or negative when they cannot be told.
	DiskFree, SharedMemoryFree int64
	// Programs has those of the request, and then its scripts.
	Programs []Program
}

// Program is a program or script as one host has it.
type Program struct {
	Name string
	// Version is what an interpreter says of itself and its frameworks, or else a hash of the file.
	Version string
	Problem string
}
