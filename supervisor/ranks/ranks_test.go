package ranks

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFormat(t *testing.T) {
	require.Empty(t, Format(nil))
	require.Equal(t, "2", Format([]int{2}))
	require.Equal(t, "0-1,3,9-11", Format([]int{11, 3, 1, 0, 10, 9, 3}))
}
