package secrets

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSecretsAreMasked(t *testing.T) {
	for _, command := range []string{
		"train|--hf-token|s3cr3t", "train|--wandb_api_key=s3cr3t", "train|db.password=s3cr3t", "env|HF_TOKEN=s3cr3t|train",
		"train|--store|postgres://me:s3cr3t@db/x", "sh|-c|train --token s3cr3t --lr 1", `train|{"api_key": "s3cr3t"}`,
		"curl|-H|Authorization: Bearer s3cr3t", "train|hf_s3cr3tAAAAAAAAAAAAAAAA", "train|--env=AWS_SECRET_ACCESS_KEY=s3cr3t",
		"curl|https://example.org/x?a=1&token=s3cr3t",
		"sh|-c|train --password 'my s3cr3t' --lr 1", `sh|-c|PASSWORD="my s3cr3t" train`, `train|{"password": "a&s3cr3t"}`,
	} {
		masked := strings.Join(Command(strings.Split(command, "|")), "|")
		require.NotContains(t, masked, "s3cr3t")
		require.Contains(t, masked, Mask)
	}
	require.Equal(t, "WANDB_KEY="+Mask, Variable("WANDB_KEY=abc"))
}

func TestSettingsAreNot(t *testing.T) {
	command := []string{
		"train.py", "--max-tokens", "512", "--tokenizer=bpe", "--pad_token", "[PAD]", "--sort-key", "loss", "--use-auth-token", "--lr", "1",
		"--num-passes=3", "--author", "x", "https://example.org:8080/data", "--keys=a,b",
	}
	require.Equal(t, command, Command(command))
}

func TestGivenValuesAreHiddenWhereverTheyArePrinted(t *testing.T) {
	values := Find([]string{"HF_TOKEN=first-one", "DATA=/data/set", "USE_AUTH=true"}, []string{"sh", "-c", "train --api-key=second-one --password 'third-one' | cat"})
	const printed = "got first-one,second-one and (third-one) for /data/set: true"
	const want = "got " + Mask + "," + Mask + " and (" + Mask + ") for /data/set: true"
	require.Equal(t, want, values.Hide(printed))
	require.Equal(t, want, values.Fingerprints().Hide(printed))
}

func TestOnlyTheValueIsMasked(t *testing.T) {
	require.Equal(t, "a --token '"+Mask+"' b; KEY="+Mask+"; c", Text("a --token 'x y' b; KEY=z; c"))
}

// Searching each value anew for names would not finish.
func TestALongLineOfSettingsIsReadOnce(t *testing.T) {
	settings := strings.Repeat("lr=1,", 20_000)
	require.Equal(t, settings+"token="+Mask, Text(settings+"token=s3cr3t"))
}

func FuzzText(f *testing.F) {
	f.Add(`a --token 'x y' --env=KEY=z "auth": "Bearer b" s://u:p@h`)
	f.Fuzz(func(t *testing.T, text string) {
		masked := Text(text)
		require.True(t, masked == text || strings.Contains(masked, Mask), "text changes only by masking")
		require.NotContains(t, strings.TrimPrefix(Text(text+"\npassword=s3cr3t"), masked), "\npassword=s3cr3t")
	})
}
