/// <summary>What a frame costs a player who draws 1,000 objects that the host keeps moving.</summary>
static class Benchmark
{
    const int Objects = 1000, WarmUp = 180, Frames = 600;
    const double TargetMs = 0.2;

    public static void Run()
    {
        var (host, guest) = Pair();
        NetObject[] rocks = Wait(Task.WhenAll(Enumerable.Range(0, Objects).Select(_ => host.World.SpawnAsync("rock"))));
        Until("every object", () => guest.World.Objects.Count == Objects);
        NetPose[] written = rocks.Select(o => new NetPose { Id = o.Id }).ToArray(), read = written.ToArray();

        double worst = Math.Max(
            Measure("ReadPoses", host, guest, written, read, () => Equal(guest.World.ReadPoses(read), Objects)),
            Measure("Pose of each object", host, guest, written, read, () =>
            {
                int i = 0;
                foreach (NetObject o in guest.World.Objects) read[i++] = o.Pose;
            }));

        const int updates = 100_000;
        var idle = Stopwatch.StartNew();
        long garbage = Garbage(() =>
        {
            for (int i = 0; i < updates; i++) guest.Update();
        });
        Console.WriteLine($"idle Update: {idle.Elapsed.TotalMilliseconds * 1000 / updates:F2} us, {garbage} bytes in {updates} calls");
        Finish();
        if (worst >= TargetMs || garbage != 0) throw new Exception($"the targets are {TargetMs} ms and no garbage");
    }

    /// <summary>Times Update and draw in frames of 16 ms, and returns the mean.</summary>
    static double Measure(string name, Session host, Session guest, NetPose[] written, NetPose[] read, Action draw)
    {
        var times = new List<double>(Frames);
        var before = new NetPose[Objects];
        var watch = new Stopwatch();
        Action frame = () =>
        {
            watch.Restart();
            guest.Update();
            draw();
            watch.Stop();
        };
        long garbage = 0, moving = 0;
        for (int n = -WarmUp; n < Frames; n++, Thread.Sleep(16))
        {
            double now = host.Clock.TotalSeconds;
            for (int i = 0; i < Objects; i++)
            {
                (written[i].X, written[i].Z) = (i + Math.Sin(now + i), Math.Cos(now + i));
                written[i].Rotation = Quaternion.CreateFromYawPitchRoll((float)now + i, 0, 0);
            }
            host.Update();
            host.World.WritePoses(written);
            read.CopyTo(before, 0);
            long bytes = Garbage(frame);
            if (n < 0) continue;
            times.Add(watch.Elapsed.TotalMilliseconds);
            garbage += bytes;
            moving += read.Where((pose, i) => pose.X != before[i].X).Count();
        }
        times.Sort();
        Console.WriteLine($"{name}: mean {times.Average():F3} ms, median {times[Frames / 2]:F3}, p99 {times[Frames * 99 / 100]:F3}; " +
            $"{garbage} bytes; {moving / Frames} of {Objects} objects moved in a frame");
        return times.Average();
    }
}
