package inspect

import (
	"debug/elf"
	"path"
	"strings"
)

// Libraries says which frameworks a program has loaded.
type Libraries struct {
	XGBoost bool
	MPI     bool // of any make
	OpenMPI bool
	Torch   bool
	CUDA    bool // the driver
}

// note takes in one shared library, by its path or name.
func (l *Libraries) note(library string) {
	name := path.Base(library)
	stem, version, _ := strings.Cut(name, ".so")
	stem, _, _ = strings.Cut(stem, "-") // wheels add a hash to the libraries that they bundle
	switch stem {
	case "libxgboost":
		l.XGBoost = true
	case "libtorch", "libtorch_cpu":
		l.Torch = true
	case "libcuda":
		l.CUDA = true
	case "libmpi_abi", "libmpich", "libmpichfort", "libmpifort":
		l.MPI = true
	case "libmpi", "libmpi_mpifh":
		// MPICH and its kin share ABI version 12; Open MPI 2 has 20, and later ones 40.
		l.MPI = true
		l.OpenMPI = l.OpenMPI || strings.HasPrefix(version, ".40") || strings.HasPrefix(version, ".20")
	}
}

// Linked returns the frameworks that an executable names as needed. It serves
// for programs that end before a LibraryWatch can look.
func Linked(path string) Libraries {
	var found Libraries
	file, err := elf.Open(path)
	if err != nil {
		return found
	}
	defer file.Close()
	needed, _ := file.ImportedLibraries()
	for _, library := range needed {
		found.note(library)
	}
	return found
}
