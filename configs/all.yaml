# Every setting, with its default. Written by "make generate".
#
# Copy this file to p2pnet/config.yaml in your config folder, or name it with
# --config, and take the # off the keys that you want to change. A flag or a
# P2PNET_* variable beats it, and "p2pnet config" shows what is in force.
#
# A key at the top applies to every command that has it, except port, which
# there is only the host's. In a command's section it applies to that one alone.

# use the adapter NAME, such as hci1, instead of the first that works
#adapter: ""

# let any player take over when the host fails, without a majority; one who is
# only cut off then splits the session
#any-survivor: false

# bring speech to one level; auto is on for a microphone
#auto-gain: auto

# record the session to FILE, for inspect and replay
#capture: ""

# record what players say too, for --capture and /capture
#capture-voice: false

# turn late joiners away
#close-on-start: false

# send 64, 128, 256 or 16 kbit/s
#codec: adpcm

# let commands overlap; a JSON one is answered by its ref
#concurrent: false

# give up joining after D without an answer; with Steam or Bluetooth the default
# is 15s
#connect-timeout: 5s

# start D after everyone is ready
#countdown: 3s

# turn steady noise down; auto is on for a microphone
#denoise: auto

# remove the speaker's echo; auto is on for a microphone
#echo-cancel: auto

# leave at the end of stdin, or of --script
#exit-on-eof: false

# play voices through a LIST of radio, echo
#filter: ""

# keep sending for D after speech
#hangover: 500ms

# keep this player's key in FILE, made if missing, to get the same place back
# after a crash
#identity: ""

# take only input N of the microphone or the file, counted from 1
#input-channel: ""

# use the microphone with NAME in its name
#input-device: ""

# show the host's game this TEXT, such as a ticket, when asking to join
#join-payload: ""

# print one JSON event a line
#json: false

# exit 1 if the 99th percentile of the round trip is over D
#max-p99: ""

# admit N players, the host included; up to 256
#max-players: 16

# snap back what a player moves faster than M metres a second
#max-speed: 0

# serve /metrics and /healthz on TCP ADDR; a port alone is on loopback
#metrics: ""

# wait for N players
#min-players: 2

# copy hidden objects to the heir every D, so that they survive a crash
#mirror: 0

# send one player at most BYTES of motion a second, such as 6KB
#motion-budget: ""

# the NAME that others see
#name: ""

# print no colours
#no-color: false

# use the speaker with NAME in its name
#output-device: ""

# the session's password, any TEXT
#password: ""

# send a player only the objects within M metres of its avatar
#radius: 0

# accept the files that others /send, and save them in DIR
#receive: ""

# refuse a file of more than BYTES, such as 50MB (default 1GiB)
#receive-limit: ""

# repeat small messages on a lossy link; off leaves loss to resends alone
#redundancy: on

# as a host that yields to another host of the session, go on as a player
#rejoin: false

# the relay's TOKEN
#relay-token: ""

# run the console lines in FILE before those of stdin; # starts a comment
#script: ""

# higher opens the gate sooner
#sensitivity: 5

# send all players together at most BYTES of motion a second
#session-budget: ""

# take a program's declarations first, up to /begin
#setup: false

# impair the link by SPEC: a preset (wifi, mobile, bad, awful), settings such as
# delay=25ms,up.loss=2%, and phases such as "wifi; at 10s loss=100%"
#sim: ""

# the game's Steam app id N, if there is no steam_appid.txt
#steam-app: 0

# load Valve's library from FILE
#steam-lib: ""

# exit 1 at the first console command that fails
#strict: false

# drop a peer that has been silent for D
#timeout: 30s

# print the time on each line, and where peers come from
#timestamps: false

# write each packet, decrypted, to FILE as JSON; - prints readable lines to
# stderr
#trace: ""

# take WebSocket players' addresses from the reverse proxy at IP[/BITS]
#trusted-proxy: []

# send when speech is detected, always, or by push-to-talk
#vad: on

# log what the library does to stderr
#verbose: false

# talk and listen
#voice: false

# with --voice, talk from mic|FILE|none
#voice-input: mic

# with --voice, play to speaker|FILE|none
#voice-output: speaker

# also listen for WebSocket on TCP ADDR, such as :8080
#ws: ""

admin:
  # the host's admin TOKEN
  #admin-token: ""
  # use only this local IP address
  #bind: ""
  # use local UDP port N; 0 picks one
  #port: 0

bots:
  # keep to a square M metres wide around the origin (default: 100 square metres
  # a bot)
  #area: 0
  # use only this local IP address
  #bind: ""
  # join N players, up to 256
  #bots: 4
  # leave D after all have joined
  #for: 0
  # the game's ID
  #game: ""
  # exit 1 if more than PCT percent of the packets in either direction are lost
  #max-loss: ""
  # use local UDP port N; 0 picks one
  #port: 0
  # send HZ samples a second of each avatar
  #rate: 20
  # walk M metres a second
  #speed: 5

browse:
  # search only the network of the local address IP
  #bind: ""
  # search over Bluetooth instead of the local network
  #bluetooth: false
  # stop after D; 0 is never (default 3s, or 10s over Bluetooth, unless on a
  # terminal)
  #for: 0
  # list only the sessions of game ID
  #game: ""

doctor:
  # use only this local IP address
  #bind: ""
  # use local UDP port N; 0 picks one
  #port: 0
  # test the relay at ADDR
  #relay: ""
  # ask the STUN server at ADDR; may be repeated
  #stun: []

dump-snapshot:
  # use only this local IP address
  #bind: ""
  # show only what differs from the snapshot saved in FILE, and exit 1 if
  # anything does
  #diff: ""
  # show the snapshot saved in FILE instead
  #file: ""
  # also save it to FILE, for --file or host --restore
  #out: ""
  # use local UDP port N; 0 picks one
  #port: 0

encode-code:
  # append a check symbol, which catches a mistyped character
  #check: false

host:
  # let "p2pnet admin" run commands with this TOKEN, of at least 16 characters
  #admin-token: ""
  # put IP[:PORT] in the code instead of a local address
  #advertise: ""
  # keep the bans in FILE
  #bans: ""
  # use only this local IP address
  #bind: ""
  # let players nearby find and join the session over Bluetooth too
  #bluetooth: false
  # take no player's slot
  #dedicated: false
  # remove a peer that raises more than N events a second
  #event-rate: 0
  # leave after D
  #for: 0
  # the game's ID; players of other games are refused
  #game: ""
  # let browse and play find the session on the local network
  #lan: false
  # ask the router to forward the port, by NAT-PMP, PCP or UPnP
  #map-port: false
  # let another player take over when the host leaves or fails
  #migrate: false
  # show where moving objects are drawn, HZ times a second
  #motion: 0
  # use local UDP port N; 0 picks one
  #port: 7777
  # keep relayed players on the relay, and share no addresses
  #private: false
  # print no chat, events or changes to the world
  #quiet: false
  # send HZ samples a second of each object that I move
  #rate: 20
  # get a public port from the relay at ADDR
  #relay: ""
  # start from the world in FILE, saved by dump-snapshot --out
  #restore: ""
  # keep the world in FILE: restore it if it exists, and save at /save and on
  # exit
  #save: ""
  # with --save, also save every D
  #save-every: 1m0s
  # show each link's statistics every D
  #stats: 0
  # let players join through Steam too
  #steam: false
  # invite a FRIEND, by name or steam:ID; may be repeated
  #steam-invite: []
  # WHO can enter the Steam lobby: friends, invited or public; off makes none
  #steam-lobby: friends
  # learn the public address from the STUN server at ADDR
  #stun: []
  # what ping, watch and the other tools may see
  #tools: full

inspect:
  # show the world at the time D, such as 1m30s, or at the end
  #at: ""
  # list the session's events, each with its time
  #events: false
  # write a report with plots and a map to FILE; it works offline
  #html: ""
  # save that moment, or else the last, to FILE as a snapshot
  #out: ""

join:
  # use only this local IP address
  #bind: ""
  # leave after D
  #for: 0
  # the game's ID; players of other games are refused
  #game: ""
  # show where moving objects are drawn, HZ times a second
  #motion: 0
  # use local UDP port N; 0 picks one
  #port: 0
  # send HZ samples a second of each object that I move
  #rate: 20
  # show each link's statistics every D
  #stats: 0
  # be on Steam whatever the target, so that players there can follow a change
  # of host
  #steam: false

ping:
  # use only this local IP address
  #bind: ""
  # the CHANNEL: unreliable, sequenced or reliable
  #channel: unreliable
  # send N probes; 0 sends them until Ctrl-C
  #count: 10
  # wait D between probes
  #interval: 200ms
  # exit 1 if more than PCT percent of the probes are lost
  #max-loss: ""
  # use local UDP port N; 0 picks one
  #port: 0
  # put BYTES in each probe
  #size: 32

play:
  # use only this local IP address
  #bind: ""
  # find players and play over Bluetooth instead of the local network
  #bluetooth: false
  # leave after D
  #for: 0
  # the game's ID; players of other games are refused
  #game: ""
  # show where moving objects are drawn, HZ times a second
  #motion: 0
  # use local UDP port N; 0 picks one
  #port: 0
  # the searcher with the highest N hosts
  #priority: 0
  # send HZ samples a second of each object that I move
  #rate: 20
  # show each link's statistics every D
  #stats: 0

proxy:
  # stop after D
  #for: 0
  # show the counters every D; 0 only at the end
  #interval: 1s
  # take clients at ADDR; port 0 picks one
  #listen: 127.0.0.1:0
  # forward to the server at ADDR, or at a join code
  #to: ""

relay:
  # put this IP in codes, not the one that each host dialled
  #advertise: ""
  # listen on this IP only
  #bind: ""
  # stop after D
  #for: 0
  # take a port back from a host silent for D
  #idle: 30s
  # lend at most N ports to one IP address
  #max-per-ip: 32
  # BYTES a second for each port and direction
  #max-rate: 4194304
  # lend at most N ports at once
  #max-sessions: 1024
  # UDP port N on which hosts register; 0 picks one
  #port: 7788
  # UDP ports to lend, as FIRST-LAST
  #ports: 20000-29999
  # log no line for each port that is lent or taken back
  #quiet: false
  # refuse to start without a token
  #require-token: false
  # print the counters every D
  #stats: 0
  # serve only hosts that know this TOKEN
  #token: ""

replay:
  # use only this local IP address
  #bind: ""
  # end the session when the capture has been played
  #exit-at-end: false
  # stop after D
  #for: 0
  # start D into the capture
  #from: 0
  # use local UDP port N; 0 picks one
  #port: 7777
  # play X times as fast, from 0.01 to 1000
  #speed: 1
  # let players join through Steam too
  #steam: false

scenario:
  # keep a failure's logs and captures under DIR, not with the temporary files
  #artifacts: ""
  # only look for mistakes in the files
  #check: false
  # write the results to FILE as JUnit XML
  #junit: ""

send-rpc:
  # use only this local IP address
  #bind: ""
  # the CHANNEL: reliable, unreliable or sequenced
  #channel: reliable
  # send it N times
  #count: 1
  # read the data from FILE; - is stdin
  #file: ""
  # the data is hexadecimal
  #hex: false
  # send on lane N, from 0 to 7; a lane waits for no other, and 7 gets what they
  # leave
  #lane: 0
  # use local UDP port N; 0 picks one
  #port: 0
  # make a call, and print the answer
  #reply: false
  # send to WHO: host (the default), all, or a peer's id or name
  #to: ""
  # the data is JSON, to send as a typed event's payload
  #typed: false
  # the data is a typed event's payload in base64, as value_cbor shows it
  #value-cbor: false

stats:
  # use only this local IP address
  #bind: ""
  # show what uses the bandwidth, for each event or object
  #by: ""
  # stop after N reports
  #count: 0
  # stop after D
  #for: 0
  # report every D
  #interval: 1s
  # use local UDP port N; 0 picks one
  #port: 0

voice-loopback:
  # listen to the room and to speech, and recommend settings
  #calibrate: false
  # read a file this many SAMPLES at a time (default 10 ms)
  #chunk: 0
  # listen from M metres away
  #distance: ""
  # cancel the echo of FILE, which the loudspeaker played during the input
  #far: ""
  # stop after D of input
  #for: 0
  # read from mic|FILE|-
  #input: mic
  # print the level, the gate's threshold and what each stage does over time
  #levels: false
  # show the audio devices and exit
  #list-devices: false
  # play to speaker|FILE|none
  #output: speaker
  # save the ungated input to FILE
  #record: ""

watch:
  # use only this local IP address
  #bind: ""
  # stop after D
  #for: 0
  # follow only object N
  #id: 0
  # print motion HZ times a second, into a pipe or with --json
  #motion: 20
  # use local UDP port N; 0 picks one
  #port: 0
