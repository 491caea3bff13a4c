# Writes a git bundle of HEAD and, as one more commit, of the work that is not committed.
# The arguments are that commit's subject, and then commits that the reader has. No ref, index or
# file of the repository changes.
set -eu
subject=$1
shift
if [ ! -e .git ]; then
	echo 'the project folder is no git repository; copy its files with respawn cp' >&2
	exit 1
fi
index=$(git rev-parse --git-path index)
scratch=$(git rev-parse --absolute-git-dir)/respawn-pull.$$
mkdir -p "$scratch"
trap 'rm -rf "$scratch"' EXIT
if [ -f "$index" ]; then cp -p "$index" "$scratch/index"; fi
export GIT_INDEX_FILE="$scratch/index"
git add --all
tree=$(git write-tree)

if tip=$(git rev-parse --quiet --verify HEAD); then
	if [ "$tree" != "$(git rev-parse 'HEAD^{tree}')" ]; then
		tip=$(git commit-tree -p "$tip" -m "$subject" "$tree")
	fi
else
	tip=$(git commit-tree -m "$subject" "$tree")
fi

shared=$(printf '%s\n' "$@" | git cat-file --batch-check='%(objecttype) %(objectname)' |
	while read -r type id; do if [ "$type" = commit ]; then echo "$id"; fi; done)
echo '# v2 git bundle'
for id in $shared; do echo "-$id "; done
printf '%s refs/heads/work\n\n' "$tip"
{
	echo "$tip"
	for id in $shared; do echo "^$id"; done
} | git pack-objects --quiet --revs --stdout --delta-base-offset
