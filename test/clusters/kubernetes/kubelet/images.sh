#!/usr/bin/env bash
# Writes busybox.tar and debian.tar into the current folder, from the machine's own programs, as no
# registry can be reached. They are in the format of `docker save`.
set -euo pipefail
umask 022

begin() {
  mkdir -p root/{etc,root,usr/{bin,sbin,lib,lib64}}
  mkdir -m 1777 root/tmp
  ln -s usr/{bin,sbin,lib,lib64} root
  printf '%s\n' root:x:0:0::/root:/bin/sh nobody:x:65534:65534::/:/bin/false >root/etc/passwd
  printf '%s\n' root:x:0: nogroup:x:65534: >root/etc/group
}

finish() {
  tar -C root -cf layer .
  local digest
  digest=$(sha256sum layer)
  cat >config <<END
{
  "os": "linux",
  "architecture": "$(dpkg --print-architecture)",
  "config": {
    "Env": ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"],
    "Cmd": ["sleep", "86400"]
  },
  "rootfs": { "type": "layers", "diff_ids": ["sha256:${digest%% *}"] }
}
END
  echo "[{\"Config\":\"config\",\"RepoTags\":[\"localhost/$1:1\"],\"Layers\":[\"layer\"]}]" >manifest.json
  tar -cf "$1.tar" manifest.json config layer
  rm -r root manifest.json config layer
}

begin
cp /bin/busybox root/usr/bin
for applet in $(/bin/busybox --list); do
  [[ $applet == busybox ]] || ln -s busybox "root/usr/bin/$applet"
done
finish busybox

begin
mapfile -t programs < <(
  dpkg --listfiles dash bash coreutils curl tar gzip grep sed findutils | grep -E '^(/usr)?/bin/.'
)
# ldd fails for those that are scripts.
mapfile -t libraries < <(ldd "${programs[@]}" 2>/dev/null | grep -oP '\s\K/\S+(?= \()' | sort -u)
cp --dereference "${programs[@]}" root/usr/bin
cp --dereference --parents "${libraries[@]}" root
finish debian
