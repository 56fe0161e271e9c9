#nullable enable
using System;
using System.Collections.Generic;
using System.Threading.Tasks;

namespace P2PNet
{
    /// <summary>
    /// One player's part in a game. It belongs to the thread that calls <see cref="Update"/>, inside which all events are
    /// raised and all tasks end. Add handlers and providers before the first Update, and they miss nothing.
    /// </summary>
    public sealed class Session : IDisposable
    {
        readonly NativeSession native;
        readonly Inbox inbox;
        readonly Commands commands;
        readonly Roster roster;
        readonly Lifetime lifetime;
        readonly Calls calls;
        readonly Providers providers;

        Session(string options)
        {
            native = new NativeSession(options);
            inbox = new Inbox(native, failure => Error?.Invoke(failure));
            commands = new Commands(native, inbox);
            roster = new Roster(inbox);
            lifetime = new Lifetime(inbox, commands);
            calls = new Calls(inbox, commands);
            providers = new Providers(inbox, commands);
            World = new NetWorld(native, inbox, commands, roster);
            Voice = new Voice(native, inbox, commands);
        }

        /// <summary>Starts hosting, and returns at once. A port that is in use fails <see cref="Ready"/>.</summary>
        /// <exception cref="P2PNetException">An option is wrong.</exception>
        public static Session Host(SessionOptions? options = null) => new Session((options ?? new SessionOptions()).ToJson("host", null));

        /// <summary>Starts joining by a code, an invite or an address, and returns at once. <see cref="Ready"/> says how it went.</summary>
        /// <exception cref="P2PNetException">An option is wrong.</exception>
        public static Session Join(string target, SessionOptions? options = null) => new Session((options ?? new SessionOptions()).ToJson("join", target));

        /// <summary>Closes every session of the process, and waits up to two seconds for their goodbyes.</summary>
        public static void CloseAll() => NativeSession.CloseAll();

        /// <summary>Another player has joined or, before <see cref="Ready"/>, was there already.</summary>
        public event Action<Peer> PeerJoined { add => roster.Joined += value; remove => roster.Joined -= value; }

        /// <summary>A player is gone, for that reason.</summary>
        public event Action<Peer, string> PeerLeft { add => roster.Left += value; remove => roster.Left -= value; }

        /// <summary>The peer with that id has taken over as host.</summary>
        public event Action<uint> HostChanged { add => roster.HostChanged += value; remove => roster.HostChanged -= value; }

        /// <summary>The session is over, or never began, and the argument says why. <see cref="Dispose"/> does not raise it.</summary>
        public event Action<P2PNetException> Closed { add => lifetime.Closed += value; remove => lifetime.Closed -= value; }

        /// <summary>Something has failed that has no task, such as a raise, or a peer's payload that did not fit. The session goes on.</summary>
        public event Action<P2PNetException>? Error;

        /// <summary>Ends when this peer hosts, or has joined and loaded the session's state. It fails if that never happens.</summary>
        public Task Ready => lifetime.Ready;

        /// <summary>Whether the session is over.</summary>
        public bool IsClosed => lifetime.IsOver;

        /// <summary>This peer's id, or 0 until it is connected.</summary>
        public uint Id => roster.Self;

        /// <summary>The host's id, or 0 until this peer is connected.</summary>
        public uint HostId => roster.Host;

        /// <summary>Whether this peer is the host now.</summary>
        public bool IsHost => Id != 0 && Id == HostId;

        /// <summary>On the host, what others join with.</summary>
        public string Code => roster.Code;

        /// <summary>The other players, by id.</summary>
        public IReadOnlyDictionary<uint, Peer> Peers => roster.Peers;

        /// <summary>The time on the clock that all peers share, or zero outside the session's life.</summary>
        public TimeSpan Clock => new TimeSpan(NativeSession.Check(Native.p2pnet_clock(native.Number)) * (TimeSpan.TicksPerMillisecond / 1000));

        /// <summary>The objects that all peers share.</summary>
        public NetWorld World { get; }

        /// <summary>Voice chat, which needs <see cref="SessionOptions.Voice"/>.</summary>
        public Voice Voice { get; }

        /// <summary>Raises events and ends tasks. Call it once a frame. If a callback throws, the other events wait for the next call.</summary>
        public void Update()
        {
            native.ThrowIfDisposed();
            if (IsClosed) return;
            commands.Begin();
            World.Poses.Expire();
            if (!inbox.Deliver()) lifetime.End();
        }

        /// <summary>Makes an event with a typed payload. Make each name once, and keep the result.</summary>
        public NetEvent<T> Event<T>(string name, EventOptions? options = null) => new NetEvent<T>(inbox, commands, new Route(commands, name, options));

        /// <summary>Makes an event whose payload is bytes, which are raised and received without garbage.</summary>
        public RawEvent RawEvent(string name, EventOptions? options = null) => new RawEvent(native, inbox, commands, new Route(commands, name, options));

        /// <summary>Calls a peer, by default the host, and waits for its answer, by default for ten seconds.</summary>
        public Task<TAnswer> CallAsync<TAnswer>(string name, object? request = null, uint? peer = null, TimeSpan? timeout = null) =>
            calls.CallAsync<TAnswer>(name, request, peer, timeout);

        /// <summary>Answers the calls of that name. The handler gets the caller's id, and may throw <see cref="RefusalException"/>.</summary>
        public void Handle<TRequest, TAnswer>(string name, Func<uint, TRequest, TAnswer> handler) =>
            calls.Handle<TRequest, TAnswer>(name, (from, request) => Task.FromResult(handler(from, request)));

        /// <summary>Answers the calls of that name later, within 30 seconds.</summary>
        public void HandleAsync<TRequest, TAnswer>(string name, Func<uint, TRequest, Task<TAnswer>> handler) => calls.Handle(name, handler);

        /// <summary>Keeps some state for late joiners, saves and the next host. Every peer provides under the same name.</summary>
        public void Provide<T>(string name, ISnapshotProvider<T> provider) => providers.Add(name, provider);

        /// <summary>Runs any command of the JSON protocol, as in SendAsync("kick", new { peer = 3 }), and returns its "ok" event.</summary>
        public Task<Value> SendAsync(string command, object? arguments = null) => commands.SendAsync(new Command(command).WithAll(arguments));

        /// <summary>Listens for any event of the JSON protocol, such as "chat" or "start".</summary>
        public void On(string eventName, Action<Value> listener) => inbox.On(eventName, listener);

        /// <summary>Removes a listener that was added with <see cref="On"/>.</summary>
        public void Off(string eventName, Action<Value> listener) => inbox.Off(eventName, listener);

        /// <summary>Leaves once everything has been delivered, and fails if it was not. Go on calling <see cref="Update"/> until the task ends.</summary>
        public Task LeaveAsync() => lifetime.LeaveAsync();

        /// <summary>Leaves now, and fails the tasks that wait. The goodbye is finished in the background.</summary>
        public void Dispose()
        {
            if (native.IsDisposed) return;
            try
            {
                if (IsHost && !IsClosed) providers.SaveForHeir();
            }
            finally
            {
                native.Dispose();
                lifetime.End(silently: true);
            }
        }
    }
}
