/// <summary>The world between C# peers. Each public method is a check.</summary>
static class WorldChecks
{
    static NetObject Copy(Session session, NetObject original)
    {
        Until("the copy", () => session.World.Find(original.Id) != null);
        return session.World.Find(original.Id)!;
    }

    public static void VariablesShowAtOnceAndGoBackIfRefused()
    {
        var (host, guest) = Pair();
        NetObject crate = Wait(guest.World.SpawnAsync("crate", new SpawnOptions { Variables = { ["hp"] = 200, ["key"] = new byte[] { 1, 2 } } }));
        NetObject copy = Copy(host, crate);
        Equal((copy.Get<byte[]>("key")[1], copy.Get<string?>("missing")), (2, null));
        int changes = 0, steps = 0;
        host.World.VariableChanged += (o, name) => changes += o == copy && name == "hp" ? 1 : 0;
        Until("200 steps, two a frame", () =>
        {
            for (int i = 0; i < 2; i++, steps++) crate.Set("hp", crate.Get<int>("hp") - 1);
            Equal(crate.Get<int>("hp"), 200 - steps);
            return steps == 200;
        });
        Until("the last value", () => copy.Get<int>("hp") == 0 && changes > 0);

        NetObject hosts = Copy(guest, Wait(host.World.SpawnAsync("door", new SpawnOptions { Variables = { ["open"] = false } })));
        hosts.Set("open", true);
        Contains(NextError().Message, "not the owner");
        Equal(hosts.Get<bool>("open"), false);

        host.World.Root.Set("round", 3);
        Session late = Join(host);
        Wait(late.Ready);
        Until("the world's variable", () => guest.World.Root.Get<int>("round") == 3 && late.World.Root.Get<int>("round") == 3);
    }

    public static void ObjectsChangeHandsAndParents()
    {
        var (host, guest) = Pair();
        NetObject crate = Wait(host.World.SpawnAsync("crate")), copy = Copy(guest, crate);
        NetObject lift = Wait(guest.World.SpawnAsync("lift", new SpawnOptions { Position = new Vector3(0, 10, 0) }));
        uint previous = 0;
        guest.World.OwnerChanged += (_, from) => previous = from;
        Equal(copy.Move(Vector3.One, Quaternion.Identity), false);

        Wait(copy.GrabAsync());
        Equal((copy.IsMine, copy.Holder, previous), (true, guest.Id, host.Id));
        Wait(copy.AttachAsync(lift));
        Equal(copy.Parent, lift);
        Equal(copy.Teleport(Vector3.UnitX, Quaternion.Identity) && IsAt(copy, 1, 10, 0), true);
        Until("the crate on the lift", () => IsAt(crate, 1, 10, 0));
        Wait(copy.DetachAsync());
        Wait(copy.ReleaseAsync());
        Equal((copy.Parent, copy.Holder), (null, 0u));
        Wait(copy.GiveAsync(host.Id));
        Wait(copy.TakeAsync());

        string? knock = null;
        host.World.Event<string>("knock").Received += (o, from, text) => knock = $"{o.Kind} {from} {text}";
        Wait(host.SendAsync("clock"));
        guest.World.Event<string>("knock").RaiseToHost(copy, "twice");
        Until("the object's event", () => knock == $"crate {guest.Id} twice");

        Wait(copy.DespawnAsync());
        Until("the despawn", () => !crate.Exists);
        Equal(IsAt(crate, 1, 10, 0), true);
    }

    public static void LevelObjectsAreFoundOrMissed()
    {
        Session host = Host();
        host.World.Register("gate", "door", new SpawnOptions { Variables = { ["open"] = true } });
        Session guest = Join(host);
        var seen = new List<string>();
        guest.World.Spawned += o => seen.Add($"{o.Name} {o.Get<bool>("open")}");
        guest.World.Despawned += o => seen.Add($"no {o.Name}");
        guest.World.Register("gate", "door");
        guest.World.Register("hatch", "door");
        Until("both", () => seen.Count == 2);
        Equal(string.Join(", ", seen.OrderBy(line => line, StringComparer.Ordinal)), "gate True, no hatch");
    }

    public static void PosesStayWithTheirObjectsAsOthersGo()
    {
        var (host, guest) = Pair();
        NetObject[] all = Wait(Task.WhenAll(Enumerable.Range(0, 150).Select(_ => host.World.SpawnAsync("rock"))));
        Wait(Task.WhenAll(all.Where((_, i) => i % 3 != 1).Select(o => o.DespawnAsync())));
        Quaternion turn = Quaternion.CreateFromYawPitchRoll(1, 0, 0);
        NetPose[] poses = all.Select((o, i) => new NetPose { Id = o.Id, X = i, Rotation = turn }).ToArray();
        Equal(host.World.WritePoses(poses), 50);
        Equal((poses[0].Failed, poses[1].Failed, IsAt(all[4], 4, 0, 0)), (true, false, true));
        Until("every pose", () => guest.World.Objects.Count == 50 && poses.All(p => p.Failed || IsAt(guest.World.Find(p.Id), (float)p.X, 0, 0)));
        Equal(guest.World.ReadPoses(poses), 50);
        Equal(Quaternion.Dot(poses[1].Rotation, turn) > 0.99f, true);
    }

    public static void AFrameOfPosesAndRawEventsMakesNoGarbage()
    {
        Session host = Host();
        NetObject avatar = Wait(host.World.SpawnAsync("avatar"));
        RawEvent input = host.RawEvent("input");
        int sent = 0, received = 0;
        input.Received += (_, _) => received++;
        var data = new byte[8];
        void Frames()
        {
            for (int i = 0; i < 20; i++, sent++)
            {
                foreach (NetObject o in host.World.Objects) o.Move(o.Position + Vector3.UnitX, o.Rotation);
                input.RaiseToAll(data);
                for (int tries = 0; received == sent && tries < 30_000; tries++, Thread.Sleep(1)) host.Update();
            }
        }
        Frames();
        Equal(Garbage(Frames), 0);
        Equal((received, IsAt(avatar, 40, 0, 0)), (40, true));
        Equal(Garbage(host.Update), 0); // with nothing to deliver
        Equal(Garbage(() => data = new byte[100]) >= 100, true); // the counter works on this runtime
    }
}
