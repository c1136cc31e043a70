package containertest

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"testing"
)

// WebServer returns the tag of Busybox made into a service as official images are. Its ENTRYPOINT starts as root, gives
// the VOLUME /data to the user www, and goes on as that one. That writes "$GREETING from USER in DIR" to /data/who, and
// its CMD serves /data on the port that it exposes, 8000. GREETING is hello, and its WORKDIR is /data.
func WebServer(t testing.TB) string {
	t.Helper()
	RequireDocker(t)
	return must(t, webServer)
}

// PostgreSQL returns the tag of Debian with its packages of PostgreSQL and Redis. Like the official image it starts as
// root, steps down, creates a database for POSTGRES_PASSWORD on a server that listens only on a socket, and then starts
// the real one.
func PostgreSQL(t testing.TB) string {
	t.Helper()
	RequireDocker(t)
	return must(t, postgreSQL)
}

// The image is imported, since each step of a build takes seconds on an emulated processor.
var webServer = sync.OnceValues(func() (string, error) {
	write := func(tarball string) error {
		return writeBusyboxWith(tarball, map[string]string{
			"data/": "", "run/": "",
			"etc/passwd": rootAccount + "www:x:1234:1234::/data:/bin/sh\n", "etc/group": rootGroup + "www:x:1234:\n",
			"entrypoint": `#!/bin/sh
set -e
if [ "$(id -u)" = 0 ]; then
	chown www /data
	touch /run/started
	exec start-stop-daemon --start --chuid www --exec /entrypoint -- "$@"
fi
echo "$GREETING from $(id -un) in $PWD" >/data/who
exec "$@"
`,
		})
	}
	return importImage("web-server", write, pathVariable, "ENV GREETING=hello", "WORKDIR /data", "VOLUME /data",
		"EXPOSE 8000", "EXPOSE 53/udp", `ENTRYPOINT ["/entrypoint"]`, `CMD ["httpd", "-f", "-vv", "-p", "8000"]`)
})

var postgreSQL = sync.OnceValues(func() (string, error) {
	packages := func() (string, error) {
		write := func(tarball string) error { return bootstrap(tarball, "postgresql,redis-server") }
		return importImage("postgresql-packages", write, pathVariable)
	}
	return buildService("postgresql", packages, `
RUN ln -sf /usr/lib/postgresql/*/bin/* /usr/local/bin/ && rm -rf /var/lib/postgresql/* && mkdir -p /run/postgresql
ENV PGDATA=/var/lib/postgresql/data
VOLUME /var/lib/postgresql/data
EXPOSE 5432
CMD ["postgres"]`, `set -e
if [ "$1" = postgres ] && [ "$(id -u)" = 0 ]; then
	chown -R postgres "$PGDATA" /run/postgresql
	chmod 700 "$PGDATA"
	exec setpriv --reuid postgres --regid postgres --init-groups /entrypoint "$@"
elif [ "$1" = postgres ]; then
	: "${POSTGRES_PASSWORD:?the database needs a password}"
	echo "$POSTGRES_PASSWORD" >/tmp/password
	initdb --no-sync --auth-host scram-sha-256 --auth-local trust --pwfile /tmp/password
	pg_ctl --wait -o "-c listen_addresses=" start
	createdb app
	pg_ctl --wait stop
fi
exec "$@"`)
})

// buildService adds steps and an entrypoint, which is a script for sh, to an image.
func buildService(name string, base func() (string, error), steps, entrypoint string) (string, error) {
	from, err := base()
	if err != nil {
		return "", err
	}
	install, err := json.Marshal([]string{
		"/bin/sh", "-c", `printf '%s\n' "$0" >/entrypoint && chmod 755 /entrypoint`, "#!/bin/sh\n" + entrypoint,
	})
	if err != nil {
		return "", err
	}
	dockerfile := "FROM " + from + "\nRUN " + string(install) + steps + "\nENTRYPOINT [\"/entrypoint\"]\n"
	return image(name, dockerfile, func(tag, _ string) error {
		cmd := command(context.Background(), "docker", "build", "--force-rm", "--network", "none", "--tag", tag, "-")
		cmd.Stdin = strings.NewReader(dockerfile)
		_, err := output(cmd)
		return err
	})
}
