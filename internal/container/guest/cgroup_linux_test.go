package guest

import (
	"os"
	"testing"
	"testing/fstest"
)

func TestCgroupLayouts(t *testing.T) {
	const v2Memory = "low 0\nhigh 0\nmax 31\noom 5\noom_kill 2\noom_group_kill 0\n"
	for name, files := range map[string]map[string]string{
		"v1 beside an empty v2": {
			"proc/self/cgroup":                        "8:pids:/docker/c\n4:memory:/docker/c\n0::/docker/c\n",
			"sys/fs/cgroup/memory/memory.oom_control": "oom_kill_disable 0\nunder_oom 0\noom_kill 2\n",
			"sys/fs/cgroup/pids/pids.events":          "max 3\n",
		},
		"v2": {
			"proc/self/cgroup":            "0::/\n",
			"sys/fs/cgroup/memory.events": v2Memory,
			"sys/fs/cgroup/pids.events":   "max 3\n",
		},
		"v2 in the host's namespace": {
			"proc/self/cgroup": "0::/system.slice/docker-c.scope\n",
			"sys/fs/cgroup/system.slice/docker-c.scope/memory.events": v2Memory,
			"sys/fs/cgroup/system.slice/docker-c.scope/pids.events":   "max 3\n",
			"sys/fs/cgroup/memory.events":                             "oom_kill 99\n",
		},
	} {
		tree, root := fstest.MapFS{}, t.TempDir()
		for path, text := range files {
			tree[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if err := os.CopyFS(root, tree); err != nil {
			t.Fatal(err)
		}
		if c := findCgroup(root); c.oomKills() != 2 || c.refusedForks() != 3 {
			t.Errorf("%s: %d kills and %d refused forks, want 2 and 3", name, c.oomKills(), c.refusedForks())
		}
	}
	if c := findCgroup(t.TempDir()); c.oomKills() != 0 || c.refusedForks() != 0 {
		t.Error("counted something without a cgroup")
	}
}

func TestCgroupCountsWritesOnceOnStackedDisks(t *testing.T) {
	root := t.TempDir()
	err := os.CopyFS(root, fstest.MapFS{
		"proc/self/cgroup":            {Data: []byte("0::/\n")},
		"sys/fs/cgroup/memory.events": {},
		"sys/fs/cgroup/memory.stat":   {Data: []byte("file 9000\nfile_dirty 30\nfile_writeback 5\n")},
		"sys/fs/cgroup/io.stat":       {Data: []byte("253:0 rbytes=9000 wbytes=400 wios=7\n8:0 rbytes=1 wbytes=390\n")},
	})
	if got := findCgroup(root).written(); err != nil || got != 430 {
		t.Errorf("got %d and %v, want 430", got, err)
	}
}
