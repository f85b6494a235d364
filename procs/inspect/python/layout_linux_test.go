package python

import (
	"os/exec"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLayoutsMatchTheHeaders(t *testing.T) {
	forEachPython(t, func(t *testing.T, python string) {
		include, err := exec.Command(python, "-c", "import sysconfig; print(sysconfig.get_path('include'), end='')").Output()
		require.NoError(t, err)
		printed, err := exec.Command(compile(t, "layout.c", "-I"+string(include))).Output()
		require.NoError(t, err)

		want, got := map[string]uint64{}, map[string]uint64{}
		for field, value := range reflect.ValueOf(start(t, scene(python, "recompiled")).open(t).state.layout).Fields() {
			want[field.Name], got[field.Name] = 0, value.Uint()
		}
		for line := range strings.Lines(string(printed)) {
			fields := strings.Fields(line)
			want[fields[0]], err = strconv.ParseUint(fields[1], 10, 64)
			require.NoError(t, err)
		}
		require.Equal(t, want, got)
	})
}
