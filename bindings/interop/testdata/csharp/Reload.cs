/// <summary>Does under Mono what an editor does to reload scripts: it unloads a domain whose session was never disposed of.</summary>
static class Reload
{
    static Session? forgotten;

    public static void Run()
    {
        AppDomain scripts = AppDomain.CreateDomain("scripts");
        // Only Mono has DoCallBack, so netstandard cannot name it.
        System.Reflection.MethodInfo callBack = typeof(AppDomain).GetMethod("DoCallBack")!;
        callBack.Invoke(scripts, new object[] { Delegate.CreateDelegate(callBack.GetParameters()[0].ParameterType, new Action(HostAndForget).Method) });

        SessionOptions samePort = Loopback("Ada");
        samePort.Port = (int)scripts.GetData("port");
        Fails(Host(samePort).Ready);
        AppDomain.Unload(scripts);
        Wait(Host(samePort).Ready);
        Finish();
    }

    static void HostAndForget()
    {
        forgotten = Host();
        forgotten.On("listening", e => AppDomain.CurrentDomain.SetData("port", int.Parse(e["address"].As<string>().Split(':')[1])));
        Wait(forgotten.Ready);
    }
}
