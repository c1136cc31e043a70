package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/journal"
)

// configure writes the user's configuration file.
func (w *world) configure(text string) {
	w.write(filepath.Join(w.home, "config/nestbox/config.yaml"), text+"\n")
}

func TestListedServicesRunAsTheirImagesSay(t *testing.T) {
	w := newWorld(t)
	w.configure(strings.ReplaceAll(`
services:
  web: IMAGE
  own:
    image: IMAGE
    ports: ["8001:8000"]
    env: {GREETING: hi}
    command:
      - sh
      - -c
      - httpd -p 8000; sleep 1; (ls /sys/class/net; grep CapEff /proc/self/status) >sees;
        cat /proc/sys/kernel/random/uuid >id; exec sleep 1000
    ready: test -e id
    per_copy: true
  later: {image: IMAGE, ports: ["8002:8000"], on_demand: true}`, "IMAGE", containertest.WebServer(t)))
	w.model(`task work
		$ curl -s localhost:8000/who localhost:8001/who localhost:8001/sees; curl -s localhost:8001/id >id
		$ curl -s localhost:8002 || svc start later; curl -s localhost:8002/who; svc start postgres
		$ agent --read-only shared; agent --private private; svc list
		= {system} {all}
		task *
		$ curl -s localhost:8001/id | cmp -s - id && echo {task} same || echo {task} other
		> curl -s localhost:8002/who; svc stop web
		= {last}`)
	stdout, stderr := w.run(0, "run", "work")
	wantAll(t, stdout, "at localhost:8000. It is running", "Start it with svc start later", `"GREETING=hi"`,
		"hello from www in /data\nhi from www in /data\n", "\nlo\nCapEff:\t0000000000000000",
		"later is running, at localhost:8002\nhello from", "no service postgres, only web, own, later",
		"shared same\nhello from", "private other\nhello from", "only that one can stop it")
	wantAll(t, stderr, "service web: the image nestbox-test/web-server")
	var started []string
	for _, e := range eventsOf[*journal.CommandStart](w, w.lastRun()) {
		if e.Image != "" {
			started = append(started, e.Agent+" "+e.Service)
		}
	}
	if got := strings.Join(started, ", "); got != "root web, root own, root later, 2 own" {
		t.Errorf("the journal has the services %s", got)
	}
}

func TestAListedServiceThatFailsShowsWhy(t *testing.T) {
	w := newWorld(t)
	image := containertest.WebServer(t)
	for _, tc := range []struct {
		more string
		code int
		want []string
	}{
		{`command: [sh, -c, "echo no password; exit 3"]`, 125, []string{"code 3 before it was", "no password"}},
		{"user: www", 125, []string{"it ran as www", "Permission denied"}},
		{"ready: echo not yet; false, ready_timeout: 3s", 125, []string{"readiness check within 3s", "not yet"}},
		{"user: nobody-here", 125, []string{"the service web", "nobody-here"}},
	} {
		w.configure("services:\n  web: {image: " + image + ", " + tc.more + "}")
		_, stderr := w.run(tc.code, "exec", "--", "touch", "ran")
		wantAll(t, stderr, tc.want...)
	}
	w.hostPrints("ls", "")
}

func (w *world) usePostgreSQL(more string) {
	w.env = append(w.env, "NESTBOX_IMAGE="+containertest.PostgreSQL(w.t))
	w.configure(`
sandbox:
  env: [PGHOST=localhost, PGUSER=postgres, PGPASSWORD=test, PGDATABASE=app]
services:
  db:
    image: ` + containertest.PostgreSQL(w.t) + `
    env: {POSTGRES_PASSWORD: test}
    ready: pg_isready
` + more)
}

func TestEnvironmentsPostgreSQLIsReadyForTheFirstCommand(t *testing.T) {
	requireSuite(t, "environments")
	w := newWorld(t)
	w.usePostgreSQL("  cache: {image: " + containertest.PostgreSQL(t) + ", user: redis, command: redis-server, " +
		"ports: 6379, ready: redis-cli ping}")
	stdout, _ := w.run(0, "exec", "--", "sh", "-c", `psql -Atc "select current_database()"; redis-cli incr n`)
	wantAll(t, stdout, "app\n1\n")

	c := w.mcp()
	c.call("bash", `{"command": "psql -Atc 'select 6 * 7'"}`, "42\n")
	check(t, c.session.Close())
	c.exits(0)

	w.model(`task work
		$ psql -qc "create table t as select 7"
		$ agent --read-only read
		= {last}
		task read
		$ psql -Atc "table t" 2>&1
		= {last}`)
	stdout, _ = w.run(0, "run", "work")
	wantAll(t, stdout, "7")
	run := w.lastRun()
	w.run(0, "run", "--replay", run)
	stdout, _ = w.run(0, "resume", run, "read")
	wantAll(t, stdout, `relation "t" does not exist`)

	w.configure("services:\n  db: " + containertest.PostgreSQL(t))
	_, stderr := w.run(125, "exec", "--", "true")
	wantAll(t, stderr, "the database needs a password")
}

func TestEnvironmentsEachCopyHasItsOwnPostgreSQL(t *testing.T) {
	requireSuite(t, "environments")
	w := newWorld(t)
	w.usePostgreSQL("    per_copy: true")
	w.write("tasks.txt", "a\nb\n")
	// A second create would fail in a database that another row, or the agent before its check, has used.
	var script string
	for _, row := range []string{"a", "b"} {
		script += strings.ReplaceAll(`task ROW*
			$ psql -qc "create table t as select 'ROW'" && psql -Atc "table t" >ROW.out
			= {last}
			`, "ROW", row)
	}
	w.model(script)
	w.run(0, "map", "tasks.txt", "--until", `psql -qc "create table t (n int)"`)
	w.hostPrints("cat *.out", "a\nb\n")
}

func TestEnvironmentsAServiceThatStepsDownKeepsTheDiskLimit(t *testing.T) {
	requireSuite(t, "environments")
	w := newWorld(t)
	w.configure("services:\n  web: {image: " + containertest.WebServer(t) +
		", command: [sh, -c, 'dd if=/dev/zero of=large bs=1M count=50; sync; sleep 1000'], ready_timeout: 30s}")
	_, stderr := w.run(125, "exec", "--disk", "10m", "--", "true")
	wantAll(t, stderr, "before it was ready", "--disk")
}
