package hostenv

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var localeVariables = []string{
	"LANG", "LC_ALL", "LC_ADDRESS", "LC_COLLATE", "LC_CTYPE", "LC_IDENTIFICATION", "LC_MEASUREMENT", "LC_MONETARY",
	"LC_NAME", "LC_NUMERIC", "LC_PAPER", "LC_TELEPHONE", "LC_TIME",
}

// locale returns the user's locale variables, but for those that name a locale which is not in dir: programs would
// warn of it, and fall back to ASCII.
func locale(dir string) (env []string) {
	translated := false
	for _, name := range localeVariables {
		value := os.Getenv(name)
		builtIn := slices.Contains([]string{"C", "POSIX", "C.utf8"}, normalized(value))
		if builtIn || value != "" && dir != "" && isInstalled(dir, value) {
			env = append(env, name+"="+value)
			translated = translated || !builtIn && !strings.HasPrefix(value, "en_")
		}
	}
	if translated {
		// nestbox and the model recognize errors by their English words.
		env = append(env, "LANGUAGE=en")
	}
	return env
}

// normalized spells a locale's character set as the C library stores it: de_DE.UTF-8 is de_DE.utf8.
func normalized(name string) string {
	language, rest, ok := strings.Cut(name, ".")
	if !ok {
		return name
	}
	return language + "." + strings.ToLower(strings.ReplaceAll(rest, "-", ""))
}

func isInstalled(dir, name string) bool {
	for _, spelling := range []string{name, normalized(name)} {
		if _, err := os.Stat(filepath.Join(dir, spelling, "LC_CTYPE")); err == nil && !strings.Contains(name, "/") {
			return true
		}
	}
	return slices.ContainsFunc(archived(dir), func(have []byte) bool { return string(have) == normalized(name) })
}

// archived returns the names in the string table of the C library's archive of locales.
func archived(dir string) [][]byte {
	file, err := os.Open(filepath.Join(dir, "locale-archive"))
	if err != nil {
		return nil
	}
	defer file.Close()
	var header struct {
		_                        [5]uint32
		StringOffset, StringUsed uint32
	}
	if binary.Read(file, binary.NativeEndian, &header) != nil {
		return nil
	}
	names, _ := io.ReadAll(io.NewSectionReader(file, int64(header.StringOffset), int64(min(header.StringUsed, 1<<20))))
	return bytes.Split(names, []byte{0})
}
