using System.Text;

struct Hit
{
    public int Damage;
    public string By;
}

/// <summary>The C# peer of session_test.go, which has the order of the steps.</summary>
static class Interop
{
    sealed class Score : ISnapshotProvider
    {
        public int Points;

        public byte[] Save(uint peer) => Encoding.UTF8.GetBytes($"points={Points}");

        public void Load(byte[] state) => Points = int.Parse(Encoding.UTF8.GetString(state).Split('=')[1]);
    }

    public static void Play(string code)
    {
        Session session = Track(Session.Join(code, Loopback("C#")));
        NetWorld world = session.World;
        var score = new Score();
        var heard = new HashSet<string>();
        NetEvent<Hit> hit = session.Event<Hit>("hit");
        NetEvent<int> goal = session.Event<int>("goal", new EventOptions { InSnapshot = true });
        RawEvent note = session.RawEvent("note");
        hit.Received += (_, h) => heard.Add($"{h.By} hits for {h.Damage}");
        goal.Received += (_, points) => score.Points += points;
        note.Received += (_, data) => heard.Add(Encoding.UTF8.GetString(data));
        session.Provide("score", score);
        session.Handle<int, int>("double", (_, n) => 2 * n);
        void Hear(string what) => Until(what, () => heard.Contains(what));
        NetObject? OfKind(string kind) => world.Objects.FirstOrDefault(o => o.Kind == kind);

        Wait(session.Ready);
        Equal(score.Points, 10);
        Equal(world.Root.Get<string>("weather"), "rain");
        Equal(OfKind("crate")!.Get<int>("hp"), 100);
        Equal(IsAt(OfKind("crate"), 1, 2, 3), true);
        Equal(Wait(session.CallAsync<int>("price", "rope")), 4);
        NetObject avatar = Wait(world.SpawnAsync("avatar", new SpawnOptions { Variables = { ["language"] = "C#" } }));
        avatar.Move(new Vector3(4, 5, 6), Quaternion.Identity);
        goal.RaiseToAll(5);

        Hear("C is here");
        uint c = session.Peers.Values.Single(peer => peer.Name == "C").Id;
        hit.RaiseToAll(new Hit { Damage = 2, By = "C#" });
        note.RaiseToPeer(c, Encoding.UTF8.GetBytes("C# to C"));
        Equal(Wait(session.CallAsync<string>("language", peer: c)), "C");
        Hear("Go hits for 1");
        Hear("C# hits for 2");
        Hear("C hits for 3");
        Until("C's ball", () => IsAt(OfKind("ball"), 7, 8, 9));
        note.RaiseToHost(Encoding.UTF8.GetBytes("C# is done"));

        Until("the takeover", () => session.IsHost);
        Equal(score.Points, 15);
        Until("the old host's crate", () => OfKind("crate")!.IsMine);
        OfKind("crate")!.Set("hp", 50);
        goal.RaiseToAll(100);
        Hear("C follows");
        Console.WriteLine(session.Code);

        Until("the others to leave", () => session.Peers.Count == 0);
        Wait(session.LeaveAsync());
        Finish();
    }
}
