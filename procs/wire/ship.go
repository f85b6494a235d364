package wire

// Ship is a step in filling a host's working folder. Its reply is Shipped.
type Ship struct{}

// Shipped answers Ship.
type Shipped struct{}

// Checkup asks how fit a host is for a job. Its reply is CheckedUp.
type Checkup struct{}

// CheckedUp answers Checkup.
type CheckedUp struct{}
