using System.Reflection;

/// <summary>Sessions between C# peers. Each public method but Run is a check.</summary>
static class SessionChecks
{
    public static void Run()
    {
        foreach (MethodInfo check in new[] { typeof(SessionChecks), typeof(WorldChecks) }.SelectMany(type => type.GetMethods()))
        {
            if (!check.IsStatic || check.Name == nameof(Run)) continue;
            var took = Stopwatch.StartNew();
            check.Invoke(null, null);
            Finish();
            Console.WriteLine($"ok {check.Name} ({took.ElapsedMilliseconds} ms)");
        }
    }

    public static void BadOptionsThrowAndLaterFailuresFailReady()
    {
        Contains(Throws<P2PNetException>(() => Session.Host(new SessionOptions { Bind = "127.0.0.1", ["prot"] = 1 })).Message, "prot");
        Throws<ArgumentException>(() => _ = new SessionOptions { ["setup"] = false });

        SessionOptions locked = Loopback("Ada");
        (locked.Password, locked["timeout"]) = ("secret", TimeSpan.FromSeconds(20.0005));
        Session guest = Join(Host(locked));
        P2PNetException? closed = null;
        guest.Closed += why => closed = why;
        Task call = guest.CallAsync<int>("never");
        Contains(Fails(guest.Ready).Message, "password");
        Equal(closed?.Reason, "error");
        Fails(call);
        Fails(guest.CallAsync<int>("after the end"));
    }

    public static void EventsReachWhoTheyAreFor()
    {
        var (host, bo) = Pair();
        Session cy = Join(host, Loopback("Cy"));
        Wait(cy.Ready);
        Until("Cy", () => bo.Peers.Count == 2);
        var heard = new List<string>();
        NetEvent<string> Listen(Session session, string name)
        {
            NetEvent<string> say = session.Event<string>("say");
            say.Received += (from, text) => heard.Add($"{text}:{(from == bo.Id ? name : "?")}");
            return say;
        }
        Listen(host, "Ada");
        Listen(cy, "Cy");
        NetEvent<string> say = Listen(bo, "Bo");
        say.RaiseToHost("host");
        say.RaiseToPeer(cy.Id, "peer");
        say.RaiseToOthers("others");
        say.RaiseToAll("all");
        Until("the last event", () => heard.Count(line => line.StartsWith("all")) == 3);
        Equal(string.Join(" ", heard.OrderBy(line => line, StringComparer.Ordinal)), "all:Ada all:Bo all:Cy host:Ada others:Ada others:Cy peer:Cy");

        say.RaiseToPeer(99, "nobody");
        Contains(NextError().Message, "99");
        bo.RawEvent("raw").RaiseToPeer(99, new byte[1]);
        Contains(NextError().Message, "99");
        bo.Event<int>("decree", new EventOptions { HostOnly = true }).RaiseToAll(1);
        Contains(NextError().Message, "host");
    }

    public static void TypedAndRawEventsKeepOneOrderOnABadLink()
    {
        Session host = Host();
        SessionOptions bad = Loopback("Bo");
        bad["sim"] = "loss=10%,delay=5ms";
        Session guest = Join(host, bad);
        int next = 0;
        host.Event<int>("typed").Received += (_, n) => Equal(n, next++);
        host.RawEvent("raw").Received += (_, data) => Equal(data.Length, next++ * 11);
        NetEvent<int> typed = guest.Event<int>("typed");
        RawEvent raw = guest.RawEvent("raw");

        // The first half is raised before the join, and the last events outgrow the first buffer.
        for (int i = 0; i < 600; i++)
        {
            if (i == 300) Wait(guest.Ready);
            if (i % 3 == 2) typed.RaiseToHost(i);
            else raw.RaiseToHost(new byte[i * 11]);
        }
        Until("every event", () => next == 600);
    }

    public static void EachChannelCarriesBothKinds()
    {
        var (host, guest) = Pair();
        foreach (var (channel, lane) in new[] { (Channel.Reliable, 3), (Channel.Unreliable, 0), (Channel.Sequenced, 9) })
        {
            var options = new EventOptions { Channel = channel, Lane = lane };
            bool gotTyped = false, gotRaw = false;
            host.On("rpc", e => gotTyped |= e["channel"].As<string>() == channel.ToString().ToLowerInvariant());
            host.Event<byte[]>($"raw{lane}", options).Received += (_, data) => gotRaw = data.Single() == 0xff;
            guest.Event<int>($"typed{lane}", options).RaiseToHost(1);
            Until($"a typed {channel} event", () => gotTyped);
            guest.RawEvent($"raw{lane}", options).RaiseToHost(new byte[] { 0xff });
            Until($"a raw {channel} event", () => gotRaw);
        }
    }

    public static void BadPayloadsAreReportedAndNotThrown()
    {
        var (host, guest) = Pair();
        host.Event<Hit>("hit").Received += (_, _) => throw new Exception("a misfit was delivered");
        guest.Event<object>("hit").RaiseToHost(new { Damage = "much" });
        Equal(NextError().Message, $"the event hit from peer {guest.Id}: Damage: text does not fit Int32");

        var loop = new List<object>();
        loop.Add(loop);
        Throws<ArgumentException>(() => guest.Event<object>("loop").RaiseToHost(loop));
        Throws<NotSupportedException>(() => guest.Event<Guid>("id").RaiseToHost(Guid.NewGuid()));
    }

    public static void CallsEndInEveryWay()
    {
        var (host, guest) = Pair();
        host.Handle<int, int>("shop", (_, n) => n switch { 0 => throw new RefusalException("sold out"), 1 => throw new DivideByZeroException(), _ => n });
        host.HandleAsync<int, int>("slow", async (_, n) =>
        {
            await Task.Delay(20).ConfigureAwait(false);
            return 10 / n;
        });
        host.HandleAsync<int, int>("silent", (_, _) => new TaskCompletionSource<int>().Task);
        Wait(host.SendAsync("clock"));

        Equal(Wait(guest.CallAsync<int>("slow", 2)), 5);
        P2PNetException refusal = Fails(guest.CallAsync<int>("shop", 0));
        Equal((refusal.Reason, refusal.Message), ("refused", "sold out"));
        Equal(Fails(guest.CallAsync<int>("other")).Reason, "no_handler");
        Equal(Fails(guest.CallAsync<int>("silent", 0, timeout: TimeSpan.FromMilliseconds(30.5))).Reason, "timeout");
        Equal(Fails(guest.CallAsync<bool>("shop", 2)).Reason, "bad_payload");
        foreach (Task failing in new[] { ("shop", 1), ("slow", 0) }.Select(call => guest.CallAsync<int>(call.Item1, call.Item2)))
        {
            Throws<DivideByZeroException>(() => Until("the handler's exception", () => false));
            Equal(Fails(failing).Message, "the handler failed");
        }

        Task cutShort = guest.CallAsync<int>("silent", 0);
        guest.Dispose();
        Equal(Fails(cutShort).Reason, "left");
        Throws<ObjectDisposedException>(guest.Update);
    }

    public static void CallbacksRunInsideUpdateAndMayThrowOrDispose()
    {
        Session host = Host();
        async Task<int> ThreadAfterAwait()
        {
            await host.Ready;
            await host.CallAsync<int>("echo", 1);
            Throws<InvalidOperationException>(host.Update);
            return Environment.CurrentManagedThreadId;
        }
        Equal(Wait(ThreadAfterAwait()), Environment.CurrentManagedThreadId);

        var heard = new List<int>();
        NetEvent<int> count = host.Event<int>("count");
        count.Received += (_, n) =>
        {
            heard.Add(n);
            if (n == 1) throw new FormatException();
            if (n == 3) host.Dispose();
        };
        for (int n = 1; n <= 4; n++) count.RaiseToAll(n);
        Throws<FormatException>(() => Until("the exception", () => false));
        Until("the end", () => host.IsClosed);
        Equal(string.Join(" ", heard), "1 2 3");
    }

    public static void TheHeirGetsTheLatestStateHoweverTheHostLeaves()
    {
        foreach (Action<Session> leave in new Action<Session>[] { host => Wait(host.LeaveAsync()), host => host.Dispose() })
        {
            SessionOptions options = Loopback("Ada");
            options.Migrate = true;
            Session host = Host(options);
            Kept<Hit> original = new(new Hit { Damage = 1 }), copy = new(default);
            Kept<byte[]> empty = new(new byte[1]);
            host.Provide("last hit", original);
            host.Provide("empty", new Kept<byte[]>(Array.Empty<byte>()));
            Session guest = Join(host);
            guest.Provide("last hit", copy);
            guest.Provide("empty", empty);
            var seen = new List<string>();
            guest.PeerJoined += peer => seen.Add($"{peer.Name} joined");
            guest.PeerLeft += (peer, reason) => seen.Add($"{peer.Name} {reason}");
            guest.HostChanged += id => seen.Add($"host {id}");
            Wait(guest.Ready);
            Equal((copy.State.Damage, empty.State.Length), (1, 0));
            Wait(guest.CallAsync<int>("echo", 0));

            original.State.Damage = 2;
            leave(host);
            Until("the takeover", () => seen.Count == 3);
            Equal((guest.IsHost, copy.State.Damage), (true, 2));
            Equal(string.Join(", ", seen.OrderBy(line => line, StringComparer.Ordinal)), $"Ada joined, Ada left, host {guest.Id}");
        }
    }

    public static void LeavingFailsIfSomethingWasNotDelivered()
    {
        SessionOptions impatient = Loopback("Bo");
        impatient["timeout"] = TimeSpan.FromSeconds(5);
        Session host = Host(), guest = Join(host, impatient);
        Wait(guest.Ready);
        Until("the guest", () => host.Peers.Count == 1);
        Wait(guest.SendAsync("sim", new { spec = "loss=100%" }));
        host.Event<int>("last").RaiseToOthers(1);
        guest.Event<int>("last").RaiseToOthers(2);
        Task hostLeft = host.LeaveAsync(), guestLeft = guest.LeaveAsync();
        Contains(Fails(hostLeft).Message, "before everything was acknowledged");
        Contains(Fails(guestLeft).Message, "did not acknowledge everything");

        Session hasty = Host();
        Task left = hasty.LeaveAsync();
        hasty.Dispose();
        Fails(left);
    }

    public static void AnyCommandAndEventIsWithinReach()
    {
        const string awkward = "\"quoted\" \\ \0 \n \u202e é 🎲";
        var (host, guest) = Pair();
        string? said = null, end = null;
        host.On("chat", e => said = e["text"].As<string>());
        guest.Closed += why => end = $"{why.Reason}: {why.Message}";
        Wait(guest.SendAsync("chat", new { text = awkward }));
        Until("the chat", () => said == awkward);
        Contains(Fails(guest.SendAsync("kik")).Message, "kick");
        Equal(host.Clock > TimeSpan.Zero && (host.Clock - guest.Clock).Duration() < TimeSpan.FromSeconds(1), true);
        Wait(host.SendAsync("kick", new { peer = guest.Id, reason = "too loud" }));
        Until("the kick", () => end != null);
        Contains(end!, "kicked: ");
        Contains(end!, "too loud");
    }

    public static void CloseAllEndsEverySession()
    {
        var (host, guest) = Pair();
        int closed = 0;
        host.Closed += _ => closed++;
        guest.Closed += _ => closed++;
        Session.CloseAll();
        Until("both ends", () => closed == 2);
    }

    public static void AVoiceIsHeard()
    {
        SessionOptions WithVoice(string name)
        {
            SessionOptions options = Loopback(name);
            (options.Voice, options["vad"], options["denoise"], options["echo-cancel"]) = (true, "ptt", "off", "off");
            return options;
        }
        Session host = Host(WithVoice("Ada")), guest = Join(host, WithVoice("Bo"));
        uint speaker = 0;
        host.Voice.Speaking += (peer, _) => speaker = peer;
        guest.Voice.Talk(true);
        float[] tone = Enumerable.Range(0, 480).Select(i => 0.3f * MathF.Sin(i * MathF.PI / 48)).ToArray(), played = new float[960];
        Until("the tone", () =>
        {
            Thread.Sleep(9);
            guest.Voice.WriteMicrophone(tone);
            host.Voice.ReadSpeaker(played);
            return played.Max() > 0.05f && speaker != 0;
        });
        Equal(speaker, guest.Id);
        host.Dispose();
        host.Voice.ReadSpeaker(played);
        Equal(played.Max(), 0);
    }
}
