package detect

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// pipInstall installs into the sandbox's own $HOME, so the project's virtual environment and the system stay as they
// are, and a plain python3 finds the packages.
const pipInstall = "PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install"

func pythonPart(d dir) (Part, bool) {
	p := Part{Hosts: HostsOf("pip"), Toolchain: Toolchain{"pip3", "python3-pip", "python"}}
	var requirements []string
	for _, name := range []string{
		"requirements.txt", "requirements-dev.txt", "requirements_dev.txt", "dev-requirements.txt",
		"requirements-test.txt", "requirements_test.txt", "test-requirements.txt", "tests/requirements.txt",
		"requirements/dev.txt", "requirements/test.txt", "requirements/tests.txt",
	} {
		if d.has(name) {
			requirements = append(requirements, name)
		}
	}
	pyproject, module := d.text("pyproject.toml"), pythonTests(d, requirements)
	tool := func(name, lock, install, run string) {
		p.Language, p.Lock = "Python ("+name+")", lock
		p.Install, p.Test = provide(name, pipInstall+" "+name)+name+" "+install, name+" "+run+" python "+module
	}
	switch isPackage := d.has("setup.py") || strings.Contains(pyproject, "[project]"); {
	case d.has("uv.lock"):
		tool("uv", "uv.lock", "sync --frozen"+prefixed(" --extra ", testExtras(pyproject)), "run --no-sync")
		// It fetches a Python that the machine lacks from there.
		p.Hosts = append(p.Hosts, "@github:read")
	case d.has("poetry.lock") || strings.Contains(pyproject, "[tool.poetry"):
		tool("poetry", d.first("poetry.lock", "pyproject.toml"), "install", "run")
	case d.has("Pipfile"):
		tool("pipenv", d.first("Pipfile.lock", "Pipfile"), "install --dev", "run")
	case isPackage || requirements != nil:
		p.Language, p.Lock = "Python (pip)", d.first(append(requirements, "pyproject.toml", "setup.py")...)
		p.Install, p.Test = pipInstall+prefixed(" -r ", requirements), "python3 "+module
		if extras := testExtras(pyproject); extras != nil {
			p.Install += " -e '.[" + strings.Join(extras, ",") + "]'"
		} else if isPackage {
			p.Install += " -e ."
		}
		if module == "-m pytest" {
			p.Install += " pytest"
		}
	default:
		return p, false
	}
	if module == "" {
		p.Test = ""
	}
	return p.withGitHub(d, "git+https://github.com/"), true
}

func prefixed(prefix string, words []string) (text string) {
	for _, word := range words {
		text += prefix + word
	}
	return text
}

// testExtras returns the optional dependencies that tests are likely to need.
func testExtras(pyproject string) (extras []string) {
	_, table, _ := strings.Cut(pyproject, "[project.optional-dependencies]")
	table, _, _ = strings.Cut(table, "\n[")
	for _, match := range regexp.MustCompile(`(?m)^"?(tests?|testing|dev)"? *=`).FindAllStringSubmatch(table, -1) {
		extras = append(extras, match[1])
	}
	return extras
}

// pythonTests returns the arguments with which python runs the tests, or "".
func pythonTests(d dir, requirements []string) string {
	mentions := func(word string, names []string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.Contains(d.text(name), word) })
	}
	var tests []string
	for _, glob := range []string{"test*.py", "test/test*.py", "tests/test*.py", "tests/*/test*.py"} {
		found, _ := fs.Glob(os.DirFS(filepath.Join(d.root, d.name)), glob)
		tests = append(tests, found[:min(len(found), 20)]...)
	}
	settings := []string{"pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "Pipfile"}
	switch home := d.first("tests", "test"); {
	case d.first("pytest.ini", "conftest.py") != "", mentions("pytest", slices.Concat(settings, requirements, tests)):
		return "-m pytest"
	case d.has("manage.py"):
		return "manage.py test"
	case tests == nil:
		return ""
	case !mentions("unittest", tests):
		return "-m pytest"
	case home != "" && !d.has(home+"/__init__.py"):
		return "-m unittest discover -s " + home
	}
	return "-m unittest"
}
