// Each player's avatar walks in a circle, and each player prints where the others are.
using System.Numerics;
using P2PNet;

if (args is not [var name, "host" or "join", var address])
{
    Console.Error.WriteLine("usage: Avatar NAME host IP:PORT\n       Avatar NAME join CODE");
    return 2;
}

try
{
    using Session session = args[1] == "host" ? Host(name, address) : Session.Join(address, new SessionOptions { Name = name });
    Play(session);
    return session.IsClosed ? 1 : 0;
}
catch (Exception e) when (e is P2PNetException or FormatException)
{
    Console.Error.WriteLine(e.Message);
    return 1;
}

static Session Host(string name, string address)
{
    var local = System.Net.IPEndPoint.Parse(address);
    return Session.Host(new SessionOptions { Name = name, Bind = local.Address.ToString(), Port = local.Port, Migrate = true });
}

static void Play(Session session)
{
    var interrupted = new ManualResetEventSlim();
    Console.CancelKeyPress += (_, e) =>
    {
        e.Cancel = true;
        interrupted.Set();
    };
    session.PeerJoined += peer => Console.WriteLine($"{peer.Name} is here");
    session.PeerLeft += (peer, reason) => Console.WriteLine($"{peer.Name} is gone ({reason})");
    session.HostChanged += id => Console.WriteLine($"peer {id} hosts now");
    session.Closed += why => Console.Error.WriteLine(why.Message);

    Task<NetObject> spawning = Enter(session);
    for (int frame = 0; !session.IsClosed && !interrupted.Wait(16); frame++)
    {
        session.Update();
        if (!spawning.IsCompletedSuccessfully) continue;

        NetObject avatar = spawning.Result;
        float angle = (float)session.Clock.TotalSeconds + session.Id;
        avatar.Move(5 * new Vector3(MathF.Cos(angle), 0, MathF.Sin(angle)), Quaternion.CreateFromYawPitchRoll(-angle, 0, 0));
        if (frame % 30 != 0) continue;
        foreach (NetObject other in session.World.Objects)
        {
            if (other.IsAvatar && session.Peers.TryGetValue(other.Owner, out Peer? peer)) Console.WriteLine($"{peer.Name} is at {other.Position:F1}");
        }
    }
}

static async Task<NetObject> Enter(Session session)
{
    await session.Ready;
    Console.WriteLine(session.IsHost ? $"Join code: {session.Code}" : $"Joined as peer {session.Id}");
    return await session.World.SpawnAsync("avatar");
}
