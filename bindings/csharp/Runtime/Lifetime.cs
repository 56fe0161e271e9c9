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
        bool leaving;

        public Lifetime(Inbox inbox, Commands commands)
        {
            this.commands = commands;
            inbox.On("synced", _ => ready.TrySetResult(true));
            inbox.On("disconnected", e =>
            {
                reason = e["reason"].Text;
                message = $"disconnected ({reason}) {e["message"].Text}".TrimEnd();
            });
            inbox.On("error", e =>
            {
                if (reason == "left") reason = "error";
                message = e["hint"].IsNull ? e["message"].Text : $"{e["message"].Text} ({e["hint"].Text})";
            });
            inbox.On("closed", _ => End());
        }

        public event Action<P2PNetException>? Closed;

        public Task Ready => ready.Task;

        public bool IsOver { get; private set; }

        public Task LeaveAsync()
        {
            if (!IsOver && !leaving) commands.Send(new Command("quit"));
            leaving = true;
            return over.Task;
        }

        public void End(bool silently = false)
        {
            if (IsOver) return;
            IsOver = true;
            var why = new P2PNetException(message, reason);
            commands.End(why);
            ready.TrySetException(why);
            over.SetResult(true);
            if (!silently) Closed?.Invoke(why);
        }
    }
}
