package main

// `go mod tidy` does not look into testdata, and would drop what only the tests there need.
import _ "github.com/rogpeppe/go-internal/testscript"
