package docker

import (
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/client"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/docker/dockerhost"
)

// prepared returns an Engine that can configure containers, and reaches no engine.
func prepared(t *testing.T, info description) *Engine {
	t.Helper()
	api, err := client.NewClientWithOpts()
	if err != nil {
		t.Fatal(err)
	}
	user := info.inside(container.User{UID: 1000, GID: 100, Name: "me"})
	return &Engine{
		api: &dockerhost.Engine{Client: api}, objects: &objects{}, info: info,
		setup: container.Setup{User: user, Memory: 400},
	}
}

func TestContainerUserAndLabel(t *testing.T) {
	bind := container.Mount{Source: "/w", Target: "/w"}
	volume := container.Mount{Kind: container.Scratch, Source: "w", Target: "/w"}
	for _, test := range []struct {
		security      string
		mount         container.Mount
		user, options string
	}{
		{"name=seccomp,profile=name=rootless", bind, "1000:100", "no-new-privileges"},
		{"name=rootless", bind, "0:0", "no-new-privileges"},
		{"name=selinux", bind, "1000:100", "no-new-privileges label=disable"},
		{"name=selinux", volume, "1000:100", "no-new-privileges"},
	} {
		e := prepared(t, description{Security: []string{test.security}})
		config, host := e.configure([]container.Mount{test.mount})
		if options := strings.Join(host.SecurityOpt, " "); config.User != test.user || options != test.options {
			t.Errorf("%+v: got the user %s and the options %q", test, config.User, options)
		}
		// Only Binds can ask for a new label.
		if len(host.Binds) > 0 || host.UsernsMode != "" || !slices.Equal(host.CapDrop, []string{"ALL"}) {
			t.Errorf("%+v: got %+v", test, host)
		}
	}
}

func TestDesktopForLinuxRunsAsRoot(t *testing.T) {
	config, _ := prepared(t, description{LinuxDesktop: true}).configure(nil)
	if config.User != "0:0" {
		t.Errorf("got the user %s", config.User)
	}
}

func TestRootlessEngineServesOnlyItsUser(t *testing.T) {
	for _, test := range []struct {
		owner       *int
		uid, caller int
		refused     bool
	}{
		{owner: new(1000), uid: 1000, caller: 1000},
		{owner: new(1000), uid: 1000, caller: 0},
		{owner: new(1000), uid: 0, caller: 1000},
		{owner: nil, uid: 501, caller: 501},
		{owner: new(1000), uid: 0, caller: 0, refused: true},
		{owner: new(1000), uid: 1001, caller: 1000, refused: true},
	} {
		d := description{Security: []string{"name=rootless"}, Owner: test.owner}
		if err := d.checkMapping(container.User{UID: test.uid}, test.caller); (err != nil) != test.refused {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}

func TestPodmanHidesAndOwnsTmpfsMounts(t *testing.T) {
	_, host := prepared(t, description{Podman: true}).configure([]container.Mount{
		{Kind: container.Memory, Target: "/tmp"}, {Kind: container.Memory, Target: "/usr/etc", ReadOnly: true},
	})
	if host.Tmpfs["/tmp"] != "exec,mode=1777,U,size=100,notmpcopyup" ||
		host.Tmpfs["/usr/etc"] != "ro,mode=755,notmpcopyup" {
		t.Errorf("got %v", host.Tmpfs)
	}
	if host.UsernsMode != "host" || host.PidMode != "private" {
		t.Errorf("containers.conf chooses the namespaces: %+v", host)
	}
}

func TestPodmanGetsNoPathThatItWouldSplit(t *testing.T) {
	for mount, refused := range map[container.Mount]bool{
		{Source: "/a b=c:d", Target: "/a b=c:d"}:     false,
		{Source: "/w", Target: "/w/x,ro=false"}:      true,
		{Source: "/w/\"x", Target: "/w"}:             true,
		{Source: "/w", Target: "/w/x\ny"}:            true,
		{Kind: container.Memory, Target: "/w/x:rw"}:  true,
		{Kind: container.Memory, Target: "/w/plain"}: false,
	} {
		_, host := prepared(t, description{Podman: true}).configure([]container.Mount{mount})
		if err := checkPodmanPaths(host); (err != nil) != refused {
			t.Errorf("%+v: got %v", mount, err)
		}
	}
}

func TestRootlessPodmanHasOnlyDelegatedLimits(t *testing.T) {
	for _, test := range []struct {
		version, controllers string
		refused              []string
	}{
		{"v1", "cpu memory pids", []string{"--memory", "--cpus", "--pids"}},
		{"v2", "memory pids", []string{"--cpus"}},
		{"v2", "cpu memory pids", nil},
	} {
		d := description{
			OS: "linux", CPUs: 1, LimitsMemory: true, LimitsCPU: true, LimitsPIDs: true,
			Security: []string{"name=seccomp"},
		}
		host := podmanHost{CgroupVersion: test.version, CgroupControllers: strings.Fields(test.controllers)}
		host.Security.Rootless, host.Security.SeccompEnabled, host.Security.SELinuxEnabled = true, true, true
		host.correct(&d)
		err := d.check(container.Setup{Memory: 1, CPUs: 1, PIDs: 1})
		refused := slices.DeleteFunc([]string{"--memory", "--cpus", "--pids"}, func(flag string) bool {
			return err == nil || !strings.Contains(err.Error(), flag)
		})
		if !slices.Equal(refused, test.refused) || !d.has("rootless") || !d.has("selinux") {
			t.Errorf("%+v: got %v from %+v", test, err, d)
		}
	}
}

func TestPodmanOnCgroupV2HasItsControllers(t *testing.T) {
	d := description{OS: "linux", CPUs: 1, LimitsMemory: true, LimitsPIDs: true, Security: []string{"name=seccomp"}}
	host := podmanHost{CgroupVersion: "v2", CgroupControllers: []string{"cpu", "memory", "pids"}}
	host.Security.SeccompEnabled = true
	host.correct(&d)
	setup := container.Setup{Memory: 1, CPUs: 1, PIDs: 1}
	if err := d.check(setup); err != nil || len(d.warnings(setup)) > 0 || d.has("rootless") {
		t.Errorf("got %v and %q from %+v", err, d.warnings(setup), d)
	}
}

func TestRootlessOverlaysHaveNoOptionOfRoots(t *testing.T) {
	e := prepared(t, description{Security: []string{"name=rootless"}})
	got := e.overlay("/l", "/u", "/w", e.metacopy(container.Mount{})).DriverConfig.Options["o"]
	if got != "lowerdir=/l,upperdir=/u,workdir=/w,userxattr,index=off,metacopy=off" {
		t.Errorf("got %s", got)
	}
}

func TestSubmountsAreLeftOutWhereTheyWouldStayWritable(t *testing.T) {
	able := []string{"runc"}
	for _, test := range []struct {
		info      description
		recursive bool
	}{
		{description{Kernel: "5.12.0-generic", RecursiveReadOnly: able}, true},
		{description{Kernel: "6.1.0", RecursiveReadOnly: able}, true},
		{description{Kernel: "5.4.0-150", RecursiveReadOnly: able}, false},
		{description{Kernel: "6.1.0", RecursiveReadOnly: []string{"crun"}}, false},
		{description{Kernel: "6.1.0", RecursiveReadOnly: able, Podman: true}, false},
	} {
		test.info.DefaultRuntime = "runc"
		_, host := prepared(t, test.info).configure([]container.Mount{{Source: "/w", Target: "/w", ReadOnly: true}})
		if options := host.Mounts[0].BindOptions; (options == nil || !options.NonRecursive) != test.recursive {
			t.Errorf("%+v: got %+v", test, options)
		}
	}
}

func TestNoNewPrivilegesIsLeftToTheGuestOnlyWhereAppArmorNeedsIt(t *testing.T) {
	apparmor, crun := []string{"name=apparmor"}, []string{"fast"}
	for _, test := range []struct {
		info  description
		asked bool
	}{
		{description{Security: apparmor, Crun: crun, DefaultRuntime: "runc"}, true},
		{description{Crun: crun, DefaultRuntime: "fast"}, true},
		{description{Security: apparmor, Crun: crun, DefaultRuntime: "fast"}, false},
		{description{Security: apparmor, Snap: true}, false},
	} {
		_, host := prepared(t, test.info).configure(nil)
		if slices.Contains(host.SecurityOpt, "no-new-privileges") != test.asked {
			t.Errorf("%+v: got %q", test, host.SecurityOpt)
		}
	}
}
