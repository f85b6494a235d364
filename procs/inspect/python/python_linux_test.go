package python

import (
	"testing"
)

func TestStacksAgreeWithTheInterpreter(t *testing.T) {
	forEachPython(t, func(t *testing.T, python string) {
		s := start(t, scene(python, "variety"))
		s.requireAgreement(t, s.open(t))
	})
}

func TestTheForkingThreadIsTheChildsMain(t *testing.T) {
	forEachPython(t, func(t *testing.T, python string) {
		s := start(t, scene(python, "forked"))
		s.requireAgreement(t, s.open(t))
	})
}
