# Makes an image of this machine's own programs. Arguments: its kind, its name, the tools folder.
set -euo pipefail
kind=$1 name=$2 tools=$3
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"
mkdir -p "$root"/{usr/bin,usr/lib,usr/lib64,usr/local/bin,etc,root,home/dev,tmp}
chmod 1777 "$root/tmp"
for dir in bin lib lib64; do ln -s "usr/$dir" "$root/$dir"; done

copy() { mkdir -p "$root$(dirname "$2")" && cp -Ln "$1" "$root$2" || true; }
libraries() { for library in $(ldd "$@" 2>/dev/null | grep -o '[[:space:]]/[^ :]*' | sort -u); do copy "$library" "$library"; done; }

for program in sh bash cat chmod chown cp curl cut date dd dirname basename env find git grep head id kill ln ls mkdir mkfifo mktemp mv \
  printenv readlink rm rmdir sed seq sha256sum sleep sort stat tail tar tee touch tr true false test truncate tty stty uname wc xargs; do
  path=$(type -P "$program") || continue
  copy "$path" "/usr/bin/$program"
  libraries "$path"
done
helpers=$(git --exec-path)
for helper in git git-remote-http git-remote-https git-http-backend git-upload-pack git-receive-pack; do
  copy "$helpers/$helper" "$helpers/$helper"
done
libraries "$helpers/git-remote-http"
mkdir -p "$root/usr/share/git-core/templates"
printf 'root:x:0:0::/root:/bin/bash\ndev:x:1000:1000::/home/dev:/bin/bash\n' >"$root/etc/passwd"
printf 'root:x:0:\ndev:x:1000:\n' >"$root/etc/group"

add_node() {
  mkdir -p "$root/usr/local/lib"
  cp -a "$tools/node/bin/node" "$root/usr/local/bin"
  cp -a "$tools"/node/lib/*.so* "$root/usr/local/lib"
  libc=$(dirname "$(ldd /bin/sh | grep -o '/[^ ]*libc\.so[^ ]*')")
  for library in librt.so.1 libdl.so.2 libm.so.6 libpthread.so.0 libutil.so.1 libgcc_s.so.1; do copy "$libc/$library" "$libc/$library"; done
}

changes=(-c 'ENV PATH=/usr/local/bin:/usr/bin')
case $kind in
user)
  chmod 777 "$root/home/dev"
  changes+=(-c 'USER dev')
  ;;
claude)
  add_node
  adapter=lib/node_modules/@agentclientprotocol/claude-agent-acp
  mkdir -p "$root/usr/local/$(dirname "$adapter")"
  cp -a "$tools/agents/$adapter" "$root/usr/local/$adapter"
  cp -a "$tools/agents/bin/claude-agent-acp" "$root/usr/local/bin"
  ;;
node)
  add_node
  cp -a "$tools/node/bin/npm" "$root/usr/local/bin"
  cp -a "$tools/node/lib/node_modules" "$root/usr/local/lib"
  cp -a "$tools/npm-cache" "$root/npm-cache"
  changes+=(-c 'ENV npm_config_cache=/npm-cache npm_config_offline=true npm_config_update_notifier=false')
  ;;
esac
tar -C "$root" --owner 0 --group 0 -c . | docker import "${changes[@]}" - "$name"
