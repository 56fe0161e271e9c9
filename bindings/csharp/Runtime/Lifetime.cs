#nullable enable
using System;
using System.Threading.Tasks;

namespace P2PNet
{
    /// <summary>Follows a session from its start to its end, and leaves no task waiting after that.</summary>
    internal sealed class Lifetime
    {
        readonly Commands commands;
        readonly TaskCompletionSource<bool> ready = new(), over = new();
        string message = "the session was closed", reason = "left";
        bool leaving, undelivered;

        public Lifetime(Inbox inbox, Commands commands)
        {
            this.commands = commands;
            inbox.On("synced", _ => ready.TrySetResult(true));
            inbox.On("disconnected", e =>
            {
                reason = e["reason"].Text;
                undelivered = e["undelivered"].As<bool>();
                message = undelivered ? "left before everything was acknowledged" : $"disconnected ({reason}) {e["message"].Text}".TrimEnd();
            });
            inbox.On("error", e =>
            {
                if (reason == "left") reason = "error";
                message = e["hint"].IsNull ? e["message"].Text : $"{e["message"].Text} ({e["hint"].Text})";
            });
            inbox.On("closed", e => End(orderly: e["status"].As<int>() == 0));
        }

        public event Action<P2PNetException>? Closed;

        public Task Ready => ready.Task;

        public bool IsOver { get; private set; }

        public Task LeaveAsync()
        {
            if (!IsOver && !leaving) commands.Send(new Command("quit"), (_, _) => { }); // if it fails, so does the task below
            leaving = true;
            return over.Task;
        }

        public void End(bool orderly = false, bool silently = false)
        {
            if (IsOver) return;
            IsOver = true;
            var why = new P2PNetException(message, reason);
            commands.End(why);
            ready.TrySetException(why);
            if (leaving && (undelivered || !orderly)) over.SetException(why);
            else over.SetResult(true);
            if (!silently) Closed?.Invoke(why);
        }
    }
}
