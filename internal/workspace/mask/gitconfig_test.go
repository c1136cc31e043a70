package mask

import (
	"strings"
	"testing"
)

func TestScrubGitConfig(t *testing.T) {
	const in = "[remote \"o\"]\n\turl = https://me:p@ss@host/a@b.git\n\tpushurl = git@host:a.git\n" +
		"[http]\n\textraHeader = A: b\n[url \"https://token@host/\"]\n\tinsteadOf = https://host/\n"
	const want = "[remote \"o\"]\n\turl = https://host/a@b.git\n\tpushurl = git@host:a.git\n" +
		"[http]\n[url \"https://host/\"]\n\tinsteadOf = https://host/\n"
	if got, secret := scrubGitConfig(in); got != want || !secret {
		t.Errorf("got %v and:\n%s", secret, got)
	}
}

func TestACredentialIsScrubbedHoweverItIsWritten(t *testing.T) {
	const kept = "[user]\n\tname = me\n"
	for name, text := range map[string]string{
		"beside its header":  "[http] extraheader = SECRET\n",
		"continued":          "[http]\r\n\textraheader = \"Bearer \\\r\n\tSECRET\"\r\n",
		"in a continued URL": "[remote \"o\"]\n\turl = https://me:SECRET\\\n@host/\n",
		"with a # in it":     "[remote \"o\"]\n\turl = https://me:SECRET#SECRET@host/\n",
		"in a comment":       "# url = https://me:SECRET@host/\n",
		"commented out":      "[github]\n\t;token = SECRET\n",
		"in a script":        "[alias]\n\tlogin = \"!f() { \\\n\techo password=SECRET; }; f\"\n",
		"in upper case":      "[sendemail]\n\tSMTPPass=SECRET",
	} {
		got, secret := scrubGitConfig("\ufeff" + kept + text)
		if !secret || strings.Contains(got, "SECRET") || !strings.HasPrefix(got, kept) {
			t.Errorf("%s: got %v and:\n%s", name, secret, got)
		}
	}
	if got, secret := scrubGitConfig(kept + "[http]\nSECRET SECRET\n"); got != unparsableConfig || !secret {
		t.Errorf("a damaged file: got %v and:\n%s", secret, got)
	}
}

func TestAGitConfigWithoutCredentialsNeedsNoMask(t *testing.T) {
	const text = "\ufeff# mine\r\n[include]\r\n\tpath = ../more\r\n[Branch.main] rebase\r\n[user]\r\nname = Ren\xe9\r\n"
	if got, secret := scrubGitConfig(text); secret {
		t.Errorf("it would be masked as:\n%s", got)
	}
}
