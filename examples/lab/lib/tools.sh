# shellcheck shell=bash disable=SC2034,SC2154 # The lab's files share their names.
# Installs the programs that the lab runs, into the cache.

argo_module=github.com/argoproj/argo-workflows/v3
classifier_repo=distilbert/distilbert-base-uncased-finetuned-sst-2-english

check_machine() {
  command -v go >/dev/null || die "the lab needs Go: see https://go.dev/doc/install"
  command -v micromamba >/dev/null ||
    die "the lab needs micromamba: see https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
}

install_tools() {
  install_packages
  mkdir -p "$cache"
  locate_tools
  build_once etcd "building etcd (first run only; about 1 minute)"
  build_once argo "building Argo Workflows (first run only; about 6 minutes)"
  build_once kserve "building KServe (first run only; about 4 minutes)"
  [[ -e $cache/classifier/.complete ]] || slowly "downloading $classifier_repo" download_classifier
  [[ -e $python_env/.compiled ]] || slowly "compiling the engine's Python libraries (first run only)" compile_python
}

install_packages() {
  local need missing=()
  for need in containerd:containerd runc:runc iptables:iptables ip:iproute2 openssl:openssl curl:curl jq:jq \
    /usr/lib/cni/bridge:containernetworking-plugins; do
    command -v "${need%:*}" >/dev/null || missing+=("${need#*:}")
  done
  ((${#missing[@]})) || return 0
  command -v apt-get >/dev/null || die "install these Debian packages' counterparts first: ${missing[*]}"
  slowly "updating the package lists" apt-get update
  slowly "installing ${missing[*]}" env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "${missing[@]}"
}

locate_tools() {
  kube_bin=$(dirname "$("$root/scripts/tool" kubectl)")
  argo_cli=$("$root/scripts/tool" argo)
  coredns=$("$root/scripts/tool" coredns)
  weed=$("$root/scripts/tool" weed)
  python=$("$root/scripts/tool" python)
  python_env=${python%/bin/python}
}

# built TOOL prints the folder with the binaries and manifests of tools/TOOL.
built() { echo "$cache/$1-$(digest "$lab/tools/$1/go.sum")"; }

build_once() {
  local out
  out=$(built "$1")
  [[ ! -d $out ]] || return 0
  rm -rf "$out.partial"
  mkdir "$out.partial"
  slowly "$2" "build_$1" "$out.partial"
  mv "$out.partial" "$out"
}

go_build() { CGO_ENABLED=0 go build -C "$1" -trimpath -buildvcs=false "${@:2}"; }

go_run() { CGO_ENABLED=0 go run -C "$root" -trimpath -buildvcs=false "$@"; }

# copy_module TOOL MODULE FOLDER TO makes a writable copy of a folder of a module.
copy_module() {
  go -C "$lab/tools/$1" mod download "$2"
  cp -r --no-preserve=mode "$(go -C "$lab/tools/$1" list -m -f '{{.Dir}}' "$2")/$3" "$4"
}

build_etcd() { go_build "$lab/tools/etcd" -ldflags '-s -w' -o "$1/etcd" tool; }

build_kserve() {
  go_build "$lab/tools/kserve" -ldflags '-s -w' -o "$1/manager" tool
  copy_module kserve github.com/kserve/kserve config "$1/config"
}

# Module archives drop symbolic links and the executor's source has one, so Argo
# is built from a copy in which that file is restored.
build_argo() {
  local work=$1/work version
  mkdir "$work"
  cp "$lab"/tools/argo/go.{mod,sum} "$work"
  copy_module argo "$argo_module" . "$work/argo"
  cp "$work"/argo/workflow/executor/osspecific/signal_{darwin,linux}.go
  version=$(go -C "$work" list -m -f '{{.Version}}' "$argo_module")
  go -C "$work" mod edit -replace "$argo_module=./argo"
  go_build "$work" -ldflags "-s -w -X $argo_module.version=$version -X $argo_module.gitTag=$version" -o "$1/" tool
  mv "$work/argo/manifests" "$1"
  rm -rf "$work"
}

download_classifier() {
  HF_ENDPOINT=$upstream_hub "$python_env/bin/hf" download "$classifier_repo" \
    config.json model.safetensors tokenizer_config.json vocab.txt --local-dir "$cache/classifier"
  chmod -R a+rX "$cache/classifier"
  touch "$cache/classifier/.complete"
}

# Pods mount the environment read-only, so bytecode that is missing now would be
# compiled again at every start. Running the engine's imports writes just that.
compile_python() {
  "$python" -I "$lab/engine/standin/preload.py"
  touch "$python_env/.compiled"
}
