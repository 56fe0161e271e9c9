/// <summary>
/// Collects garbage again and again while threads go in and out of the library. A runtime stops
/// its threads with signals, and catches a null reference or a division by zero with one, and Go has a hand in each.
/// </summary>
static class Stress
{
    static readonly TimeSpan Duration = TimeSpan.FromSeconds(1);
    static volatile bool over;
    static volatile string? nothing = null;
    static volatile int zero = 0;
    static int caught;

    public static void Run()
    {
        var (host, guest) = Pair();
        NetObject avatar = Wait(guest.World.SpawnAsync("avatar"));
        host.Handle<int[], int>("sum", (_, numbers) => numbers.Sum());
        Wait(host.SendAsync("clock"));
        var poses = new[] { new NetPose { Id = avatar.Id } };

        Thread[] threads = new Action[]
        {
            () => { GC.Collect(); Thread.Sleep(1); }, // without a pause, no other thread gets to run
            Allocate,
            Allocate,
            () => { _ = host.Clock; Allocate(); },
            () => { host.World.ReadPoses(poses); Catch<NullReferenceException>(() => nothing!.Length); Catch<DivideByZeroException>(() => caught / zero); },
        }.Select(Repeat).ToArray();

        int calls = 0, collections = GC.CollectionCount(0);
        try
        {
            for (var running = Stopwatch.StartNew(); running.Elapsed < Duration || calls < 3 || caught < 3; calls++)
            {
                avatar.Move(new Vector3(calls, 0, 0), Quaternion.Identity);
                Equal(Wait(guest.CallAsync<int>("sum", new[] { calls, 1 }, timeout: TimeSpan.FromSeconds(30))), calls + 1);
            }
        }
        finally
        {
            over = true;
        }
        foreach (Thread thread in threads) thread.Join();
        Console.WriteLine($"{GC.CollectionCount(0) - collections} collections, {calls} calls, {caught} exceptions");
        Finish();
    }

    static Thread Repeat(Action work)
    {
        var thread = new Thread(() =>
        {
            while (!over) work();
        });
        thread.Start();
        return thread;
    }

    static void Allocate()
    {
        var kept = new object[256];
        for (int i = 0; i < 4096; i++) kept[i % kept.Length] = new byte[i % 200];
    }

    static void Catch<T>(Func<int> fault) where T : Exception
    {
        try
        {
            fault();
        }
        catch (T)
        {
            caught++;
        }
    }
}
