using System.Globalization;

// A culture with a decimal comma and another minus sign must change nothing.
var culture = (CultureInfo)CultureInfo.InvariantCulture.Clone();
(culture.NumberFormat.NumberDecimalSeparator, culture.NumberFormat.NegativeSign) = (",", "−");
if (args[0] != "bench") CultureInfo.CurrentCulture = culture;

try
{
    switch (args[0])
    {
        case "peer": Interop.Play(args[1]); break;
        case "echo": Echo.Run(args[1]); break;
        case "check": SessionChecks.Run(); break;
        case "reload": Reload.Run(); break;
        case "stress": Stress.Run(); break;
        case "bench": Benchmark.Run(); break;
        default: throw new ArgumentException("unknown mode " + args[0]);
    }
    return 0;
}
catch (Exception e)
{
    Console.Error.WriteLine(e);
    return 1;
}
