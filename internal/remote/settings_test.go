package remote_test

import (
	"testing"

	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/remote"
)

// savedSettings is in the format that stores hold, which must never change.
const savedSettings = `{"lotusfilter":1,"of":"v","metric":0,"dim":64,"unit":128}`

func TestSavedSettings(t *testing.T) {
	expect.Equal(t, expect.Must(expect.Must(remote.LoadScheme(savedSettings, "s", "v", 0)).MarshalSettings()), savedSettings)
	for text, phrase := range map[string]string{
		"a note":                     "did not create it",
		`{"lotusfilter":2}`:          "format 2",
		`{"lotusfilter":1,"of":"w"}`: `of "w", not of "v"`,
		`{"lotusfilter":1,"of":"v"}`: "0 dimensions",
	} {
		_, err := remote.LoadScheme(text, "s", "v", 0)
		expect.ErrorContains(t, err, phrase)
	}
}
