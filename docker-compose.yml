# Written by `hedgerow compose file --sites 4`. See docs/deployment.md.
#   docker compose up
#   HEDGEROW_OVERRIDES="strategy=median rounds=10" docker compose up
name: hedgerow
services:
  setup:
    build: .
    image: hedgerow:local
    pull_policy: build
    command: [hedgerow, compose, setup, '--owner=${HEDGEROW_USER:-1000:1000}']
    user: 0:0
    environment: {HEDGEROW_OVERRIDES: '${HEDGEROW_OVERRIDES:-}'}
    restart: 'no'
    volumes: ['./runs:/srv/runs', '${HEDGEROW_DATA:-./runs}:/srv/data:ro', 'hub:/srv/hub', 'tls:/srv/tls', 'ganache:/srv/ganache',
      'kubo:/srv/kubo', 'devices:/srv/devices', 'site-00:/srv/sites/site-00', 'site-01:/srv/sites/site-01', 'site-02:/srv/sites/site-02',
      'site-03:/srv/sites/site-03']
    networks: [downloads]
  ganache:
    image: trufflesuite/ganache:v7.9.2
    command: [--server.host=0.0.0.0, --database.dbPath=/srv/ganache/chain, --chain.hardfork=shanghai, --wallet.totalAccounts=1,
      --wallet.lock, --logging.quiet]
    user: ${HEDGEROW_USER:-1000:1000}
    init: true
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    restart: unless-stopped
    volumes: ['ganache:/srv/ganache']
    networks: [backend]
    depends_on:
      setup: {condition: service_completed_successfully}
    platform: linux/amd64
    healthcheck:
      test: [CMD, node, -e, 'require(''net'').connect(8545, ''127.0.0.1'', () => process.exit())']
      interval: 5s
      timeout: 10s
      start_period: 180s
  kubo:
    image: ipfs/kubo:v0.40.1
    command: ['test -f "$$IPFS_PATH/config" || ipfs init --profile=test,autoconf-off; rm -f "$$IPFS_PATH/api"; ipfs config
        --json Addresses ''{"API": "/ip4/0.0.0.0/tcp/5001", "Swarm": []}'' && exec ipfs daemon --offline --routing=none']
    user: ${HEDGEROW_USER:-1000:1000}
    init: true
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    restart: unless-stopped
    volumes: ['kubo:/srv/kubo']
    networks: [backend]
    depends_on:
      setup: {condition: service_completed_successfully}
    entrypoint: [sh, -c]
    environment: {IPFS_PATH: /srv/kubo, IPFS_TELEMETRY: 'off'}
    healthcheck:
      test: [CMD, ipfs, --api=/ip4/127.0.0.1/tcp/5001, id]
      interval: 5s
      timeout: 10s
      start_period: 180s
  superlink:
    image: hedgerow:local
    pull_policy: never
    command: [flower-superlink, --ssl-ca-certfile=/srv/tls/ca.pem, --ssl-certfile=/srv/tls/server.pem, --ssl-keyfile=/srv/tls/server.key,
      --enable-supernode-auth, --isolation=process, --disable-runtime-dependency-installation, --host=0.0.0.0, --port=9092]
    user: ${HEDGEROW_USER:-1000:1000}
    init: true
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    restart: unless-stopped
    volumes: ['tls:/srv/tls:ro']
    networks: [backend]
    depends_on:
      setup: {condition: service_completed_successfully}
    environment: {FLWR_LOG_LEVEL: WARNING}
    healthcheck:
      test: [CMD, python, -c, 'import socket; socket.create_connection((''127.0.0.1'', 9092))']
      interval: 5s
      timeout: 10s
      start_period: 180s
  gateway:
    image: nginx:1.30.6-alpine
    command: [-e, stderr, -p, /srv/tls/, -c, nginx.conf]
    user: ${HEDGEROW_USER:-1000:1000}
    init: true
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    restart: unless-stopped
    volumes: ['tls:/srv/tls']
    networks: [backend, sites]
    depends_on:
      setup: {condition: service_completed_successfully}
      ganache: {condition: service_healthy, restart: true}
      superlink: {condition: service_healthy, restart: true}
    entrypoint: [nginx]
    healthcheck:
      test: [CMD, test, -s, /srv/tls/nginx.pid]
      interval: 5s
      timeout: 10s
      start_period: 180s
  coordinator:
    image: hedgerow:local
    pull_policy: never
    command: [hedgerow, compose, coordinate]
    user: ${HEDGEROW_USER:-1000:1000}
    init: true
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    restart: on-failure:5
    volumes: ['./runs:/srv/runs', '${HEDGEROW_DATA:-./runs}:/srv/data:ro', 'hub:/srv/hub']
    networks: [backend, downloads]
    depends_on:
      setup: {condition: service_completed_successfully}
      ganache: {condition: service_healthy, restart: true}
      kubo: {condition: service_healthy, restart: true}
      superlink: {condition: service_healthy, restart: true}
      gateway: {condition: service_healthy, restart: true}
    environment: {HEDGEROW_OVERRIDES: '${HEDGEROW_OVERRIDES:-}'}
  site-00:
    image: hedgerow:local
    pull_policy: never
    command: [hedgerow, site, start, /srv/site/site.yaml]
    user: ${HEDGEROW_USER:-1000:1000}
    init: true
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    restart: unless-stopped
    volumes: ['site-00:/srv/site']
    networks: [sites]
    depends_on:
      setup: {condition: service_completed_successfully}
      gateway: {condition: service_healthy, restart: true}
    labels: {hedgerow.overrides: '${HEDGEROW_OVERRIDES:-}'}
    healthcheck:
      test: [CMD, sh, -c, find /srv/site/state/alive -mmin -1 | grep -q .]
      interval: 5s
      timeout: 10s
      start_period: 180s
  site-01:
    image: hedgerow:local
    pull_policy: never
    command: [hedgerow, site, start, /srv/site/site.yaml]
    user: ${HEDGEROW_USER:-1000:1000}
    init: true
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    restart: unless-stopped
    volumes: ['site-01:/srv/site']
    networks: [sites]
    depends_on:
      setup: {condition: service_completed_successfully}
      gateway: {condition: service_healthy, restart: true}
    labels: {hedgerow.overrides: '${HEDGEROW_OVERRIDES:-}'}
    healthcheck:
      test: [CMD, sh, -c, find /srv/site/state/alive -mmin -1 | grep -q .]
      interval: 5s
      timeout: 10s
      start_period: 180s
  site-02:
    image: hedgerow:local
    pull_policy: never
    command: [hedgerow, site, start, /srv/site/site.yaml]
    user: ${HEDGEROW_USER:-1000:1000}
    init: true
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    restart: unless-stopped
    volumes: ['site-02:/srv/site']
    networks: [sites]
    depends_on:
      setup: {condition: service_completed_successfully}
      gateway: {condition: service_healthy, restart: true}
    labels: {hedgerow.overrides: '${HEDGEROW_OVERRIDES:-}'}
    healthcheck:
      test: [CMD, sh, -c, find /srv/site/state/alive -mmin -1 | grep -q .]
      interval: 5s
      timeout: 10s
      start_period: 180s
  site-03:
    image: hedgerow:local
    pull_policy: never
    command: [hedgerow, site, start, /srv/site/site.yaml]
    user: ${HEDGEROW_USER:-1000:1000}
    init: true
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    restart: unless-stopped
    volumes: ['site-03:/srv/site']
    networks: [sites]
    depends_on:
      setup: {condition: service_completed_successfully}
      gateway: {condition: service_healthy, restart: true}
    labels: {hedgerow.overrides: '${HEDGEROW_OVERRIDES:-}'}
    healthcheck:
      test: [CMD, sh, -c, find /srv/site/state/alive -mmin -1 | grep -q .]
      interval: 5s
      timeout: 10s
      start_period: 180s
  one-gpu:
    image: hedgerow:local
    pull_policy: never
    command: [sh, -fc, exec hedgerow run device=cuda $$HEDGEROW_OVERRIDES]
    user: ${HEDGEROW_USER:-1000:1000}
    init: true
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    restart: 'no'
    volumes: ['./runs:/srv/runs', '${HEDGEROW_DATA:-./runs}:/srv/data:ro']
    networks: [downloads]
    depends_on:
      setup: {condition: service_completed_successfully}
    environment: {HEDGEROW_OVERRIDES: '${HEDGEROW_OVERRIDES:-}'}
    profiles: [gpu]
    deploy:
      resources:
        reservations:
          devices:
          - driver: nvidia
            capabilities: [gpu]
  broker:
    image: hedgerow:local
    pull_policy: never
    command: [sh, -ec, test -d /srv/devices/gateway || hedgerow gateway init /srv/devices/gateway --schema=/srv/schema.yaml
        --host=127.0.0.1 --host=broker --listen=0.0.0.0 --port=8883; exec hedgerow gateway broker /srv/devices/gateway]
    user: ${HEDGEROW_USER:-1000:1000}
    init: true
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    restart: unless-stopped
    volumes: ['devices:/srv/devices', '${HEDGEROW_SCHEMA:-./examples/wearable.yaml}:/srv/schema.yaml:ro']
    networks: [devices]
    depends_on:
      setup: {condition: service_completed_successfully}
    ports: ['127.0.0.1:8883:8883']
    profiles: [devices]
    healthcheck:
      test: [CMD, python, -c, 'import socket; socket.create_connection((''127.0.0.1'', 8883))']
      interval: 5s
      timeout: 10s
      start_period: 180s
  collector:
    image: hedgerow:local
    pull_policy: never
    command: [hedgerow, gateway, collect, /srv/devices/gateway, --host=broker]
    user: ${HEDGEROW_USER:-1000:1000}
    init: true
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    restart: unless-stopped
    volumes: ['devices:/srv/devices']
    networks: [devices]
    depends_on:
      setup: {condition: service_completed_successfully}
      broker: {condition: service_healthy, restart: true}
    profiles: [devices]
networks:
  backend: {internal: true}
  sites: {}
  downloads: {}
  devices: {}
volumes:
  hub: {}
  tls: {}
  ganache: {}
  kubo: {}
  devices: {}
  site-00: {}
  site-01: {}
  site-02: {}
  site-03: {}
