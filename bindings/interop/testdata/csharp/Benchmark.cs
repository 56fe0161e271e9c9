/// <summary>What a frame costs a player who draws 1,000 objects, of which the host keeps some moving and turning.</summary>
static class Benchmark
{
    const int Objects = 1000, WarmUp = 120, Frames = 600, IdleUpdates = 100_000;

    public static void Run()
    {
        var (host, guest) = Pair();
        NetObject[] rocks = Wait(Task.WhenAll(Enumerable.Range(0, Objects).Select(_ => host.World.SpawnAsync("rock"))));
        Until("every object", () => guest.World.Objects.Count == Objects);
        NetPose[] read = rocks.Select(o => new NetPose { Id = o.Id }).ToArray();

        foreach (int moving in new[] { 0, 100, Objects })
        {
            Measure("a guest's ReadPoses", host, moving, guest, read, () => Equal(guest.World.ReadPoses(read), Objects));
        }
        Measure("a guest's Pose of each object", host, Objects, guest, read, () =>
        {
            int i = 0;
            foreach (NetObject o in guest.World.Objects) read[i++] = o.Pose;
        });
        Measure("the owner's ReadPoses", host, Objects, host, read, () => Equal(host.World.ReadPoses(read), Objects));

        var idle = Stopwatch.StartNew();
        long garbage = Garbage(() =>
        {
            for (int i = 0; i < IdleUpdates; i++) guest.Update();
        });
        Console.WriteLine($"idle Update: {idle.Elapsed.TotalMilliseconds * 1000 / IdleUpdates:F2} us, {garbage} bytes in {IdleUpdates} calls");
        Finish();
    }

    /// <summary>Times the reader's Update and draw, in frames that are 16 ms apart, so that the caches are as cold as in a game.</summary>
    static void Measure(string name, Session host, int moving, Session reader, NetPose[] read, Action draw)
    {
        var times = new List<double>(Frames);
        NetPose[] written = read.Take(moving).ToArray(), before = new NetPose[Objects];
        var watch = new Stopwatch();
        Action frame = () =>
        {
            watch.Restart();
            reader.Update();
            draw();
            watch.Stop();
        };
        long garbage = 0, moved = 0;
        for (int n = -WarmUp; n < Frames; n++)
        {
            double now = host.Clock.TotalSeconds;
            for (int i = 0; i < moving; i++)
            {
                (written[i].X, written[i].Z) = (i + Math.Sin(now + i), Math.Cos(now + i));
                written[i].Rotation = Quaternion.CreateFromYawPitchRoll((float)now + i, 0, 0);
            }
            host.Update();
            host.World.WritePoses(written);
            read.CopyTo(before, 0);
            Thread.Sleep(16);
            long bytes = Garbage(frame);
            if (n < 0) continue;
            times.Add(watch.Elapsed.TotalMilliseconds);
            garbage += bytes;
            moved += read.Where((pose, i) => pose.X != before[i].X).Count();
        }
        times.Sort();
        Console.WriteLine($"{name}, {moved / Frames} of {Objects} seen to move: " +
            $"median {times[Frames / 2]:F3} ms, mean {times.Average():F3}, p99 {times[Frames * 99 / 100]:F3}; {garbage} bytes");
    }
}
