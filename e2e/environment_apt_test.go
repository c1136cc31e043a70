package e2e

import (
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/journal"
)

// aptRepository serves the packages that a script leaves in its directory. It returns the flags of a set-up that may
// reach it, and whose first command makes it apt's source.
func (w *world) aptRepository(t *testing.T, script string) []string {
	requireSuite(t, "environments")
	needPrograms(t, "apt-get", "dpkg-deb")
	dir := tempDir(t)
	w.onHost("cd " + dir + "\n" + script + `
		for deb in *.deb; do
			dpkg-deb --field $deb
			printf 'Filename: ./%s\nSize: %s\nSHA256: %.64s\n\n' $deb $(wc -c <$deb) "$(sha256sum $deb)"
		done >Packages`)
	address := serveOnHost(t, http.FileServer(http.Dir(dir)).ServeHTTP)
	return []string{
		"--setup-allow-host", address,
		w.setup("echo deb [trusted=yes] http://" + address + " ./ >/etc/apt/sources.list"),
	}
}

// execLong runs a script after a set-up that may take minutes.
func (w *world) execLong(flags []string, script string) (stdout string) {
	w.t.Helper()
	p := w.command(slices.Concat([]string{"exec"}, flags, []string{"--", "sh", "-c", script})...).start()
	select {
	case <-p.ended:
	case <-time.After(15 * waitLimit):
	}
	return p.exits(0).stdout.String()
}

// The machine has PostgreSQL, and with it the libraries that the repository lacks. So the set-up first removes it.
func TestEnvironmentsInstallPostgreSQLWithoutTouchingTheMachine(t *testing.T) {
	w := setupWorld(t)
	flags := w.aptRepository(t, "cp '"+os.Getenv("NESTBOX_TEST_DEBS")+"'/*.deb .")
	const machine = "cksum /var/lib/dpkg/status /etc/passwd; stat -c '%i %Z' /usr/lib/postgresql/*/bin/initdb"
	before := w.onHost(machine)
	if os.Getuid() == 0 {
		w.onHost("chown 4242:4242 .")
	}
	flags = append(flags,
		"--setup", "apt-get purge -y postgresql-client-common && ! ls /usr/lib/postgresql/*/bin/initdb",
		"--setup", "apt-get update && apt-get install -y postgresql")
	const query = `PATH=$(echo /usr/lib/postgresql/*/bin):$PATH; initdb /tmp/data >/dev/null &&
		pg_ctl -s -D /tmp/data -l /tmp/log -o '-k /tmp' start && /usr/bin/psql -h localhost -Atc 'select 6*7' postgres
		ls /etc/postgresql/*; touch /usr/a 2>/dev/null || echo read-only`
	const want = "42\nmain\nread-only\n"
	wantText(t, "the first run", w.execLong(flags, query), want)
	w.wantPhases("setup setup setup")
	if len(eventsOf[*journal.Network](w, w.lastRun())) == 0 {
		t.Error("the journal has no connection of the set-up's")
	}
	w.execIn(flags, query, want, "")
	w.hostPrints(machine, before)
}

func TestEnvironmentsInstallAPackageThatTheMachineLacks(t *testing.T) {
	w := setupWorld(t)
	flags := w.aptRepository(t, `mkdir -p p/DEBIAN p/usr/bin p/etc; echo hello >p/etc/greeting
		printf '#!/bin/sh\ncat /etc/greeting; stat -c %%U /var/lib/greeter\n' >p/usr/bin/greet
		printf 'Package: greeter\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: a\n' >p/DEBIAN/control
		printf '#!/bin/sh -e\nuseradd -rmd /var/lib/greeter greeter; su greeter -c "touch ~/a"\n' >p/DEBIAN/postinst
		chmod -R 755 p; dpkg-deb --root-owner-group -b p . >/dev/null`)
	flags = append(flags, "--setup", "apt-get update && apt-get install -y greeter")
	stdout := w.execLong(flags, "greet")
	wantText(t, "the package's program", stdout, "hello\ngreeter\n")
	w.hostPrints("ls /usr/bin/greet /etc/greeting 2>/dev/null || grep -c ^greeter: /etc/passwd || true", "0\n")

	// Half an image must not pass for the whole.
	for _, name := range w.volumes(w.setupLabel()) {
		check(t, w.engine().VolumeRemove(t.Context(), name, false))
	}
	stdout = w.execLong(flags, "greet")
	wantText(t, "after the loss of the volumes", stdout, "hello\ngreeter\n")

	w.run(0, "clean")
	if left := append(w.setupImages(), w.volumes(w.setupLabel())...); len(left) > 0 {
		t.Errorf("clean has left %v", left)
	}
}
