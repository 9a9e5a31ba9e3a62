# docker compose up -d
# docker compose exec relay hesper-relay invite --announce PUBLIC_IP
name: hesper-relay

services:
  relay:
    build:
      context: ..
      dockerfile: relayd/Dockerfile
    restart: unless-stopped
    ports:
      - "4767:4767"
    environment:
      HESPER_RELAY_ANNOUNCE: ${RELAY_DOMAIN:+$RELAY_DOMAIN,wss://$RELAY_DOMAIN}
      # Reachable by other containers, such as Prometheus, and not published.
      HESPER_RELAY_STATUS: ":4769"
    volumes:
      - state:/data
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  # For networks that allow only HTTPS:
  # RELAY_DOMAIN=relay.example.com docker compose --profile tls up -d
  caddy:
    profiles: [tls]
    image: caddy:2
    command: caddy reverse-proxy --from "${RELAY_DOMAIN:-}" --to relay:4768
    restart: unless-stopped
    ports:
      - "80:80"
      - "443:443"
    volumes:
      - certificates:/data
    depends_on: [relay]

volumes:
  state:
  certificates:
