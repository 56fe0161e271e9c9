# The host's process is killed. A player takes over with the world, and the old host joins again.
# Run it with: p2pnet scenario host-crash.yaml
peers:
  ada:
    role: host
    migrate: true
    script:
      - /await peer_joined name=bo 30s
      - /await peer_joined name=cy 30s
      - /spawn chest
      - /set $ gold 7
      - look
      - /await chat from=bo text=seen 30s
      - /await chat from=cy text=seen 30s
      - /kill
      - /after bo # until its script has ended
      - /after cy
      - /restart
      - /await spawn kind=chest vars.gold=7
  bo: &player
    sim: wifi
    script:
      - /await chat text=look 30s
      - seen
      - /await host_changed 1m
  cy: *player
