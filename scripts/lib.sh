# shellcheck shell=bash
# Shared by the scripts here. Tools that Debian lacks go in one folder outside the checkout.
tools=${SANDHOLD_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/sandhold/tools}
release=3a2fd42
released=$tools/released/$release

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# debian PACKAGE... installs the packages that are missing.
debian() {
	local package missing=()
	for package; do
		dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
	done
	[ ${#missing[@]} -gt 0 ] || return 0
	as_root apt-get update -qq
	as_root env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 install -y -qq --no-install-recommends "${missing[@]}"
}

# conda FOLDER SPEC... installs conda-forge packages in $tools/FOLDER, unless it has them.
conda() {
	local prefix=$tools/$1
	shift
	[ "$(cat "$prefix/.specs" 2>/dev/null)" != "$*" ] || return 0
	command -v micromamba >/dev/null || { echo "micromamba is needed to install $*" >&2; return 1; }
	rm -rf "$prefix"
	micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
	echo "$*" >"$prefix/.specs"
}

# pinned PACKAGE VERSION installs a Go program in $tools/bin, unless that version is there.
pinned() {
	local has
	has=$(go version -m "$tools/bin/${1##*/}" 2>/dev/null | awk '$1 == "mod" { print $3 }') || true
	[ "$has" = "$2" ] || GOBIN=$tools/bin go install "$1@$2"
}

# unpacked FOLDER PACKAGE... unpacks Debian packages in $tools/FOLDER, unless it has them. It is for
# servers: to install one would start it, now and at every boot.
unpacked() {
	local prefix=$tools/$1 archive
	shift
	[ "$(cat "$prefix/.specs" 2>/dev/null)" != "$*" ] || return 0
	rm -rf "$prefix"
	mkdir -p "$prefix"
	as_root apt-get update -qq
	(cd "$prefix" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$@")
	for archive in "$prefix"/*.deb; do
		dpkg-deb --extract "$archive" "$prefix"
		rm "$archive"
	done
	echo "$*" >"$prefix/.specs"
}

# python_tools installs what checks the Python client in $tools/python, unless it is there. It keeps
# the wheels, from which tests that have no network install the client's dependencies.
python_tools() {
	local prefix=$tools/python pins=clients/python/requirements-dev.txt
	! cmp -s $pins "$prefix/.specs" || return 0
	python3 -c 'import ensurepip' 2>/dev/null || debian python3-venv
	python3 -m venv --clear "$prefix"
	"$prefix/bin/pip" --quiet --disable-pip-version-check download --dest "$prefix/wheels" --requirement $pins
	"$prefix/bin/pip" --quiet install --no-index --find-links "$prefix/wheels" --requirement $pins
	cp $pins "$prefix/.specs"
}

# buf_path installs buf, unless it is there, and prints its path.
buf_path() {
	conda buf buf=1.66.0 >&2 || return
	echo "$tools/buf/bin/buf"
}

# released_source unpacks the released commit in $released, unless it is there.
released_source() {
	[ ! -d "$released" ] || return 0
	git cat-file -e "$release^{commit}" || { echo "this clone lacks the released commit $release: run git fetch --unshallow" >&2; return 1; }
	local draft
	mkdir -p "$tools/released"
	draft=$(mktemp -d "$released.XXXX")
	git archive "$release" | tar -x -C "$draft"
	mv -T "$draft" "$released"
}

# released_deb has the released commit build its own package, as $tools/released.deb.
released_deb() {
	local architecture deb
	architecture=$(go env GOARCH)
	deb=$released/dist/sandhold_0.1.0_linux_$architecture.deb
	released_source
	[ -f "$deb" ] || GOFLAGS=-buildvcs=false PLATFORMS=linux/$architecture VERSION=v0.1.0 SOURCE_DATE_EPOCH=$(git log -1 --format=%ct "$release") \
		"$released/scripts/dist" >/dev/null
	ln -sf "$deb" "$tools/released.deb"
}
