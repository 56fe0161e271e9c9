# A player's link is dead for two seconds. Nobody is dropped, and what was said meanwhile arrives.
# Run it with: p2pnet scenario outage.yaml
peers:
  ada:
    role: host
    script:
      - /never peer_left 2s
      - /await chat from=bo text="from the tunnel" 30s
      - welcome back
  bo:
    sim: wifi
    script:
      - /sim loss=100%; at 2s wifi
      - from the tunnel
      - /await chat from=ada text="welcome back" 30s
      - /stats
      - /await stats resends>0
