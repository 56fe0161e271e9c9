"""Hosts a shop: checks tickets, answers the call "buy", and gives late joiners the stock. Arguments go to p2pnet host."""
import json
import signal
import subprocess
import sys

game = subprocess.Popen(["p2pnet", "host", *sys.argv[1:], "--json", "--setup", "--concurrent"],
                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8")
signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches p2pnet too, whose exit ends this script
stock = {"sword": 1, "rope": 5}


def send(cmd, **members):
    print(json.dumps({"cmd": cmd, **members}), file=game.stdin, flush=True)


send("approve")
send("handle", name="buy")
send("provide", name="stock", ask=True)
send("begin")
for line in game.stdout:
    e = json.loads(line)
    if e["event"] == "listening":
        print(line, end="", flush=True)
    elif e["event"] == "applicant":
        send("answer", call=e["call"], error=None if e.get("data") == "ticket" else "no ticket")
    elif e["event"] == "call" and stock.get(str(e.get("value"))):
        stock[e["value"]] -= 1
        send("answer", call=e["call"], value={"Left": stock[e["value"]]})
        send("call", ref="tip", to=e["from"], name="tip")
    elif e["event"] == "call":
        send("answer", call=e["call"], error="sold out")
    elif e["event"] == "ok" and e.get("ref") == "tip":
        send("chat", text=f"Thanks for the {e.get('value')} coins")
    elif e["event"] == "save":
        send("answer", call=e["call"], value=stock)
    elif e["event"] == "load":
        stock = e["value"]
    elif e["event"] == "chat" and e["text"] == "bye":
        send("quit")
sys.exit(game.wait())
