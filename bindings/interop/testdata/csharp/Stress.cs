using System.Runtime.InteropServices;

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
    static volatile int faulting; // the id of the thread that runs Fault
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
            () => OnNewThreads(() => _ = host.Clock), // a thread's first call, and its end, take other paths in Go
            () => { host.World.ReadPoses(poses); Fault(); },
            PreemptLate,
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

    static void OnNewThreads(ThreadStart work)
    {
        List<Thread> threads = Enumerable.Range(0, 8).Select(_ => new Thread(work)).ToList();
        threads.ForEach(thread => thread.Start());
        threads.ForEach(thread => thread.Join());
    }

    static void Allocate()
    {
        var kept = new object[256];
        for (int i = 0; i < 4096; i++) kept[i % kept.Length] = new byte[i % 200];
    }

    static void Fault()
    {
        faulting = gettid();
        Catch<NullReferenceException>(() => nothing!.Length);
        Catch<DivideByZeroException>(() => caught / zero);
    }

    /// <summary>Go preempts a thread with SIGURG, which now and then arrives after the thread has left Go. This makes that common.</summary>
    static void PreemptLate()
    {
        const int sigurg = 23;
        for (int i = 0; i < 100 && faulting != 0; i++) tgkill(getpid(), faulting, sigurg);
        Thread.Yield();
    }

    [DllImport("libc")] static extern int getpid();
    [DllImport("libc")] static extern int gettid();
    [DllImport("libc")] static extern int tgkill(int process, int thread, int signal);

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
