package wire

import (
	"io/fs"
	"time"
)

// Ship is a step in the life of a working folder with shipped files: Fill,
// Pieces or Close is set. Its reply is Shipped.
type Ship struct {
	Workdir
	// Fill puts these in place, unless the host lacks some content.
	Fill []Entry `json:",omitempty"`
	// Pieces bring that content, in any order.
	Pieces []Piece `json:",omitempty"`
	// Close removes the folder, unless workers have written to it.
	Close bool `json:",omitempty"`
}

// Workdir names a working folder.
type Workdir struct {
	// Run is the name of the folder that the host makes for the run, unless the user has Named one.
	Run   string
	Named Exact `json:",omitempty"`
}

// Entry is a file, folder or symbolic link of a working folder.
type Entry struct {
	Path     Exact
	Mode     fs.FileMode
	Size     int64     `json:",omitempty"`
	Modified time.Time `json:",omitzero"`
	// Content is a file's SHA-256 in hex, or a link's target.
	Content Exact `json:",omitempty"`
}

// Piece is a part of the content with this SHA-256.
type Piece struct {
	Content Exact
	Offset  int64
	Data    []byte
}

// Shipped answers Ship.
type Shipped struct {
	Folder Exact
	// Missing is the content that Fill waits for.
	Missing []Exact `json:",omitempty"`
	// Warnings are sentences for the user.
	Warnings []string `json:",omitempty"`
	// Written has the first few paths for whose sake Close has kept the folder.
	Written Words `json:",omitempty"`
}
