<?php
// The least Symfony application around the recipe's messenger.yaml.

require 'Symfony/Bundle/FrameworkBundle/autoload.php';
require 'Symfony/Component/Messenger/autoload.php';

use Symfony\Bundle\FrameworkBundle\{Console\Application, FrameworkBundle};
use Symfony\Component\Config\Loader\LoaderInterface;
use Symfony\Component\DependencyInjection\ContainerBuilder;

class Job
{
    public string $text;
}

class Handler
{
    public function __invoke(Job $job): void
    {
        echo "began $job->text\n";
        if ($job->text === 'bad') {
            throw new RuntimeException('the job is invalid');
        }
        sleep(substr_count($job->text, '.'));
        echo "done $job->text\n";
    }
}

class Kernel extends Symfony\Component\HttpKernel\Kernel
{
    public function registerBundles(): iterable
    {
        return [new FrameworkBundle()];
    }

    public function registerContainerConfiguration(LoaderInterface $loader): void
    {
        $loader->load(getcwd().'/messenger.yaml');
        $loader->load(fn (ContainerBuilder $c) => $c->register(Handler::class, Handler::class)->addTag('messenger.message_handler'));
    }

    public function getProjectDir(): string
    {
        return getenv('PROJECT_DIR');
    }
}

if ($argv[1] === 'encode') {
    $job = new Job();
    $job->text = $argv[2];
    $serializer = new Symfony\Component\Messenger\Transport\Serialization\PhpSerializer();
    exit($serializer->encode(new Symfony\Component\Messenger\Envelope($job))['body']);
}
(new Application(new Kernel('prod', false)))->run();
