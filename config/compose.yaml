# spamd and Redis beside a mail server on the same host. docs/running.md says how to use it.
name: spamd

services:
  spamd:
    build: ..
    # The mail server and spamd reach each other on loopback, as in docs/placements/.
    network_mode: host
    # This is Redis's group, which may open its socket.
    group_add: ["999"]
    volumes:
      - ./spamd.toml:/etc/spamd/spamd.toml:ro
      - redis-socket:/run/redis
      # For the quarantine.
      - spamd-data:/var/lib/spamd
    depends_on:
      redis:
        condition: service_healthy
    # Messages in flight get 60 seconds.
    stop_grace_period: 90s
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  redis:
    image: redis:7.2-bookworm
    command: [redis-server, /etc/redis/redis.conf, --dir, /data, --appendonly, "yes"]
    # The tables hold the words of private mail, so the socket is the only way in.
    network_mode: none
    user: "999:999"
    volumes:
      - ../spamd/setup/files/redis.conf:/etc/redis/redis.conf:ro
      - redis-data:/data
      - redis-socket:/run/redis
    healthcheck:
      test: [CMD, redis-cli, -e, -s, /run/redis/redis-server.sock, ping]
      interval: 5s
      start_period: 60s
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  spamd-data:
  redis-data:
  redis-socket:
    driver_opts:
      type: tmpfs
      device: tmpfs
      o: size=1m,uid=999,gid=999,mode=0750
