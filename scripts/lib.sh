# shellcheck shell=bash
# What the scripts share: messages, and installing what they need.

# urfave/cli leaves out its Markdown renderer, which nestbox does not use and every container would initialise.
build_tags=urfave_cli_no_docs

say() { echo "$0: $*" >&2; }
die() { say "$@"; exit 1; }
have() { command -v "$1" >/dev/null; }

need_docker() {
	have go || die "Go is missing: see https://go.dev/doc/install"
	have docker || die "Docker is missing: see https://docs.docker.com/engine/install/"
	docker version >/dev/null ||
		die "no Docker engine answers. Start it, or run the tests that need none with: go test -short ./..."
}

# Prints an argument of install_missing for a static busybox, which lists no libraries.
static_busybox() {
	if have busybox && [[ $(ldd "$(command -v busybox)" 2>/dev/null) == *'=>'* ]]; then
		echo /nonexistent:busybox-static
	else
		echo busybox:busybox-static
	fi
}

# Each argument is PROGRAM:PACKAGE or /PATH:PACKAGE. Installs the Debian packages whose program or path is missing.
install_missing() {
	local pair missing=()
	for pair in "$@"; do
		have "${pair%%:*}" || [[ $pair == /* && -e ${pair%%:*} ]] || missing+=("${pair#*:}")
	done
	((${#missing[@]} == 0)) || install_packages "${missing[@]}"
}

install_packages() {
	if ! have apt-get; then
		say "install your system's equivalent of these Debian packages: $*"
		say "going on without them; tests whose image cannot be made are skipped, or fail if CI is set"
		return
	fi
	local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
	if ((EUID != 0)); then
		have sudo || die "there is no sudo. As root, run: apt-get install $*"
		apt=(sudo "${apt[@]}")
	fi
	say "installing $*"
	# One broken third-party source fails the update, and need not fail the installation.
	"${apt[@]}" update >&2 || true
	"${apt[@]}" install -y --no-remove --no-install-recommends "$@" >&2
}

# Prints the version of the checkout: $VERSION, else from the last tag, else from the commit.
source_version() {
	local version=${VERSION:-}
	# Without a .git of its own, git would describe a repository further up.
	if [[ -z $version && -e .git ]] && git rev-parse -q --verify HEAD >/dev/null 2>&1; then
		version=$(git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null) ||
			version=0.0.0-0-g$(git describe --always --dirty --exclude '*')
	fi
	version=${version:-0.0.0-devel}
	[[ $version =~ ^v?[0-9][0-9A-Za-z.+-]*$ ]] || die "\"$version\" is no version; set VERSION to one such as 1.2.0"
	echo "${version#v}"
}

# build_static OS ARCH VERSION FILE
build_static() {
	say "building for $1/$2"
	CGO_ENABLED=0 GOOS=$1 GOARCH=$2 go build -buildvcs=false -tags "$build_tags" \
		-ldflags "-s -w -X github.com/nestbox/nestbox/internal/base/version.release=$3" -o "$4" .
}

# write_share PROGRAM SHARE ZSH_DIRECTORY writes the completions and the man page where shells and man look for them.
write_share() {
	local pair
	for pair in bash:bash-completion/completions/nestbox "zsh:zsh/$3/_nestbox" \
		fish:fish/vendor_completions.d/nestbox.fish man:man/man1/nestbox.1; do
		mkdir -p "$(dirname "$2/${pair#*:}")"
		"$1" completion "${pair%%:*}" >"$2/${pair#*:}"
	done
}
