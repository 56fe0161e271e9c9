# A player who comes late gets the world as it is by then.
# Run it with: p2pnet scenario late-joiner.yaml
peers:
  ada:
    role: host
    script:
      - /spawn door
      - /set $ open true
      - /spawn coin
      - /despawn $
      - /await spawn kind=crate owner=bo 30s
      - /await var key=hp value=40 30s
  bo:
    sim: wifi
    script:
      - /spawn crate 1 0 2
      - /set $ hp 100
      - /set $ hp 40
  crowd: {role: bots, bots: 3}
  cy:
    after: ada
    sim: mobile
    script:
      - /await spawn kind=door vars.open=true
      - /await spawn kind=crate owner=bo vars.hp=40 pos=[1,0,2]
      - /never despawn 500ms
