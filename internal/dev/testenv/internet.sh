# Starts or removes the stand-in for the internet, whose names and addresses are in the environment.
# Arguments: down; or up, an image, the stand-in program, and where to put the authority's certificate.
set -euo pipefail

down() {
  docker ps --all --quiet --filter "label=$server" | xargs -r docker rm --force
  docker network ls --quiet --filter "label=$server" | xargs -r docker network rm
}

up() {
  local image=$1 standin=$2 authority=$3
  docker network create --label "$server" --subnet "$public/24" --gateway "$engine" "$network"
  docker network create --label "$server" --subnet "$private/24" "$network-private"

  docker create --label "$server" --name "$server" --network "$network" --ip "$public" "$image" /standin internet
  docker network connect --ip "$private" "$network-private" "$server"
  docker create --label "$server" --name "$resolver" --network host "$image" /standin resolver "*=$public" \
    "intranet.example.com=$private" "engine.example.com=$engine" "resolver.example.com=$dns"
  for container in "$server" "$resolver"; do docker cp "$standin" "$container:/standin"; done
  docker start "$server" "$resolver"

  docker exec "$resolver" curl --silent --show-error --retry 8 --retry-all-errors engine.example.com example.com
  docker exec "$server" sh -c 'until test -s /authority.pem; do sleep 0.05; done; cat /authority.pem' >"$authority"
}

down # also what a run that was killed has left
"$@"
