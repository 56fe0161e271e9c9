/// <summary>The game loop of the checks, and their assertions.</summary>
static class Harness
{
    static readonly TimeSpan Patience = TimeSpan.FromSeconds(30);
    static readonly List<Session> sessions = new();

    /// <summary>What the sessions have reported. A check must take out what it expects.</summary>
    public static readonly List<P2PNetException> Errors = new();

    public static SessionOptions Loopback(string name) => new() { Name = name, Bind = "127.0.0.1", Port = 0 };

    public static Session Track(Session session)
    {
        sessions.Add(session);
        session.Error += Errors.Add;
        return session;
    }

    public static Session Host(SessionOptions? options = null) => Track(Session.Host(options ?? Loopback("Ada")));

    public static Session Join(Session host, SessionOptions? options = null)
    {
        Wait(host.Ready);
        return Track(Session.Join(host.Code, options ?? Loopback("Bo")));
    }

    public static (Session Host, Session Guest) Pair()
    {
        Session host = Host(), guest = Join(host);
        Wait(guest.Ready);
        Until("the guest", () => host.Peers.Count == 1);
        return (host, guest);
    }

    public static void Finish()
    {
        sessions.ForEach(session => session.Dispose());
        sessions.Clear();
        if (Errors.Count > 0) throw new AggregateException("errors that nobody expected", Errors);
    }

    public static void Until(string what, Func<bool> done)
    {
        for (var waited = Stopwatch.StartNew(); !done(); Thread.Sleep(1))
        {
            if (waited.Elapsed > Patience) throw new AggregateException("gave up waiting for " + what, Errors);
            foreach (Session session in sessions.ToArray())
            {
                if (!session.IsClosed) session.Update();
            }
        }
    }

    public static void Wait(Task task)
    {
        Until("a task", () => task.IsCompleted);
        task.GetAwaiter().GetResult();
    }

    public static T Wait<T>(Task<T> task)
    {
        Wait((Task)task);
        return task.Result;
    }

    public static void Equal<T>(T got, T want)
    {
        if (!EqualityComparer<T>.Default.Equals(got, want)) throw new Exception($"got {got}, want {want}");
    }

    public static void Contains(string text, string part) => Equal(text.Contains(part) ? part : text, part);

    public static T Throws<T>(Action action) where T : Exception
    {
        try
        {
            action();
        }
        catch (T expected)
        {
            return expected;
        }
        throw new Exception($"no {typeof(T).Name} was thrown");
    }

    public static P2PNetException Fails(Task task) => Throws<P2PNetException>(() => Wait(task));

    public static P2PNetException NextError()
    {
        Until("an error", () => Errors.Count > 0);
        P2PNetException first = Errors[0];
        Errors.RemoveAt(0);
        return first;
    }

    public static bool IsAt(NetObject? o, float x, float y, float z) => o != null && Vector3.Distance(o.Position, new Vector3(x, y, z)) < 0.01f;

    public static long Garbage(Action action)
    {
        long before = GC.GetAllocatedBytesForCurrentThread();
        action();
        return GC.GetAllocatedBytesForCurrentThread() - before;
    }
}

/// <summary>A provider of one value.</summary>
sealed class Kept<T> : ISnapshotProvider<T>
{
    public T State;

    public Kept(T state) => State = state;

    public T Save(uint peer) => State;

    public void Load(T state) => State = state;
}
