package job

import (
	"cmp"

	"ranktop/procs/shipping"
)

// Cargo lists what --file ships, as it is now.
func (p *Plan) Cargo() (*shipping.Cargo, error) { return shipping.List(p.Files, p.Dir) }

func (p *Plan) checkFiles() error {
	_, err := p.Cargo()
	return err
}

// NamedFolder is the working folder that the user has named for a machine, if any.
func (p *Plan) NamedFolder(machine int) string {
	if named := cmp.Or(p.Machines[machine].Workdir, p.Workdir); named != "" {
		return p.absolute(named)
	}
	return ""
}
