package guest

import (
	"os/exec"
	"testing"
)

func TestGlobalPackagesAreLinkedIntoTheOwnPrefix(t *testing.T) {
	root := t.TempDir()
	shell := func(script string) string {
		out, err := exec.Command("sh", "-ec", "cd "+root+"; "+script).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return string(out)
	}
	shell(`mkdir -p first/bin usr/bin own/lib/node_modules/mine; cd usr; touch bin/a bin/b bin/c bin/mine ../first/bin/c
		chmod +x bin/* ../first/bin/c; mkdir -p lib/node_modules; cd lib/node_modules; mkdir -p @s/a two mine .hidden
		echo '{"bin": "cli.js"}' | tee mine/package.json >@s/a/package.json
		echo '{"bin": {"b": "./b.js", "c": "c.js", "../d": "d.js"}}' >two/package.json`)
	for range 2 {
		linkGlobalPackages(root+"/own", root+"/own/bin:"+root+"/first/bin:"+root+"/usr/bin")
	}
	got := shell(`find own -type l | sort | while read -r link; do echo $link $(readlink $link | sed "s|$PWD||"); done`)
	const want = `own/bin/a ../lib/node_modules/@s/a/cli.js
own/bin/b ../lib/node_modules/two/b.js
own/lib/node_modules/@s/a /usr/lib/node_modules/@s/a
own/lib/node_modules/two /usr/lib/node_modules/two
`
	if got != want {
		t.Errorf("the links are\n%swant\n%s", got, want)
	}
}
